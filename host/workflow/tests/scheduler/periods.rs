//! Accounts that start again each day, week or month.

use jiff::{SignedDuration, Timestamp};
use stipend_budget::Usage;
use stipend_workflow::{Account, Period};

use crate::{for_seeds, pick};

const DAY: i64 = 86_400;

fn at(text: &str) -> Timestamp {
    text.parse().unwrap()
}

#[test]
fn periods_begin_at_midnight_utc() {
    for (moment, period, start) in [
        ("2028-02-29T23:59:59.999999999Z", Period::Month, "2028-02-01"),
        ("2028-03-01T00:00:00Z", Period::Month, "2028-03-01"),
        ("2027-01-01T00:30:00+01:00", Period::Month, "2026-12-01"),
        ("2027-01-03T23:59:59Z", Period::Week, "2026-12-28"),
        ("2027-01-04T00:00:00Z", Period::Week, "2027-01-04"),
        ("2027-06-30T20:00:00-07:00", Period::Day, "2027-07-01"),
    ] {
        assert_eq!(period.start(at(moment)), at(&format!("{start}T00:00:00Z")), "{period} of {moment}");
    }
    for_seeds(2_000, |random| {
        let second = random.i64(7 * DAY..40_000 * DAY);
        let (moment, day) = (Timestamp::from_second(second).unwrap(), second / DAY);
        assert_eq!(Period::Day.start(moment).as_second(), day * DAY);
        // Day 4 of 1970 was a Monday.
        assert_eq!(Period::Week.start(moment).as_second(), (day - (day - 4) % 7) * DAY);
        assert_eq!(Period::Month.start(moment).to_string(), format!("{:.7}-01T00:00:00Z", moment.to_string()));
    });
}

#[test]
fn only_a_later_period_refills_an_account_and_its_holds_stay() {
    for_seeds(2_000, |random| {
        let period = pick(random, [Period::Day, Period::Week, Period::Month]).unwrap();
        let began = Timestamp::from_second(random.i64(100 * DAY..40_000 * DAY)).unwrap();
        let usage = Usage { output: 5, ..Usage::UNKNOWN };
        let before = Account { period: Some((period, period.start(began))), usage, held: usage, ..Account::default() };

        let now = began + SignedDuration::from_secs(random.i64(-40 * DAY..40 * DAY) >> random.u32(..8));
        let (mut account, mut for_good) = (before.clone(), Account { period: None, ..before.clone() });
        account.roll(now);
        for_good.roll(now);
        let refilled = Account { period: Some((period, period.start(now))), usage: Usage::ZERO, ..before.clone() };
        assert_eq!(account, if now > began && period.start(now) != period.start(began) { refilled } else { before });
        assert_eq!(for_good.usage, usage);
    });
}
