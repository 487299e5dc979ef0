//! What must hold for any text. Each returns whether the text could be read. The fuzz targets call these too.

use stipend_budget::{Budget, Dimension, Money, parse_duration};

/// An amount is the number that it looks like, and reads back from every way of writing it.
pub(crate) fn money(text: &str) -> bool {
    let Ok(money) = text.parse::<Money>() else { return false };
    let dollars: f64 = text.trim().replace(['$', '_'], "").parse().unwrap();
    assert!((money.nanos() as f64 / 1e9 - dollars).abs() <= dollars * 1e-12, "{text}");
    assert_eq!([money.to_string().parse(), money.show().parse()], [Ok(money), Ok(money)]);
    assert_eq!(serde_json::from_value::<Money>(serde_json::json!(money)).unwrap(), money);
    true
}

/// A duration is at most a century in either case, and a limit made of it is never shorter.
pub(crate) fn duration(text: &str) -> bool {
    let Ok(duration) = parse_duration(text) else { return false };
    assert!(duration.as_secs() < 101 * 365 * 86_400, "{text}");
    assert_eq!(parse_duration(&text.to_ascii_uppercase()), Ok(duration));
    let millis = Budget::new().with_text(Dimension::Time, text).unwrap().limit(Dimension::Time).unwrap();
    assert!((0..1_000_000).contains(&(millis * 1_000_000 - duration.as_nanos())), "{text}");
    assert_eq!(parse_duration(&Dimension::Time.spell(millis)).map(|it| it.as_millis()), Ok(millis), "{text}");
    true
}

/// Limits, as `--budget` or JSON gives them, survive the ledger. Those from `--budget` survive being shown.
pub(crate) fn limits(text: &str) -> bool {
    let typed = text.parse::<Budget>().ok();
    if let Some(budget) = &typed {
        assert!(!budget.is_empty(), "{text}");
        assert_eq!(budget.to_string().parse().as_ref(), Ok(budget));
    }
    let Some(budget) = typed.or_else(|| serde_json::from_str(text).ok()) else { return false };
    assert_eq!(serde_json::from_str::<Budget>(&serde_json::to_string(&budget).unwrap()).unwrap(), budget);
    budget.limits().for_each(|(dimension, limit)| assert!(!dimension.show(limit).is_empty()));
    true
}
