//! Money, durations and limits, read from random text.

mod properties;

const NUMBERS: &str = "0 1 25 .5 000000001 _ 36600 18446744073709551615 999999999 - + e9";

/// Tries texts of one of `starts` and a few pieces, of which a fair share must be read.
fn check(property: fn(&str) -> bool, starts: &str, pieces: &str) {
    let starts: Vec<_> = starts.split(' ').collect();
    let pieces: Vec<_> = NUMBERS.split(' ').chain(pieces.split(',')).collect();
    let mut random = fastrand::Rng::with_seed(9);
    let mut text = || {
        let rest: String = (0..random.usize(1..5)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        format!("{}{rest}", starts[random.usize(..starts.len())])
    };
    let read = (0..20_000).filter(|_| property(&text())).count();
    assert!((500..19_500).contains(&read), "{read}");
}

#[test]
fn money_is_what_it_looks_like() {
    check(properties::money, " $", "., ,$,é");
}

#[test]
fn durations_are_bounded_and_read_back() {
    check(properties::duration, "1 90", "ns,ms,s,M,h,days,months,y, ,µs");
}

#[test]
fn limits_read_back() {
    check(properties::limits, "cost= time=1 output= cpu=2 tokns=", "none,s,ms,$, attempts=3,=");
}

#[test]
fn a_duration_at_the_edge_of_64_bits_is_refused() {
    for text in ["18446744073709551615s1000ms", "1844674407 3709551615s 500ms 500ms", "584542046090y19782015s1000ms"] {
        assert!(!properties::duration(text), "{text}");
    }
    assert!(properties::duration("9999999999ms") && properties::duration(&"1s".repeat(50)));
    assert!(!properties::duration("10000000000ms") && !properties::duration(&format!("{} ", "1s".repeat(50))));
}
