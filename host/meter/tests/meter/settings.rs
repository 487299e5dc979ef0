//! Mistakes in settings and grants, and what a grant tells of itself.

use stipend_meter::{Gateway, Settings};

use crate::rig::*;

#[test]
fn a_mistake_in_the_settings_has_a_place_and_a_remedy() {
    let cases = [
        ("[providers.p]\nurl = 'localhost:1'", "line 2", "write it like https://"),
        ("[providers.p]\nkey_env = 'sk-abc'", "line 2", "not its value"),
        ("[providers.p]\nkey = 'k'", "line 2", "unknown field"),
        ("[providers.p]\ndrain = '5'", "line 2", "with its unit"),
        ("[prices.m]\ninput = -1", "line 2", "no sign"),
        ("[egress]\nprivate = ['10.0.0.1']", "line 2", "HOST:PORT"),
        ("[credentials.c]\nurl = 'https://a.test/x'", "line 2", "write https://a.test"),
        ("[providers.p]\nurl = 'http://a.test'", "providers.p.api", "\"anthropic\""),
        ("[providers.openai]\nca_file = 'missing.pem'", "providers.openai.ca_file", "cannot read"),
        ("[prices.m]\ninput = 1", "prices.\"m\".output", "0 if they are free"),
        ("[prices.m]", "prices.\"m\"", "write `input`"),
        (
            "credentials.c = { url = 'https://api.openai.com', header = 'h', value_env = 'V' }",
            "credentials.c",
            "metered",
        ),
    ];
    for (text, place, remedy) in cases {
        let error = match toml::from_str::<Settings>(text) {
            Ok(settings) => Gateway::new(&settings).unwrap_err().to_string(),
            Err(error) => error.to_string(),
        };
        assert!(error.contains(place) && error.contains(remedy), "{error}");
    }
}

#[test]
fn a_grant_refuses_what_is_unknown_or_would_pass_the_meter() {
    let gateway = gateway("providers.openai.url = 'http://127.0.0.1:1'");
    let refusal = |lists: [&[&str]; 3]| {
        let [providers, credentials, allow] = lists.map(names);
        gateway.grant(&providers, &credentials, &allow).unwrap_err().to_string()
    };
    assert!(refusal([&["opnai"], &[], &[]]).contains("did you mean `openai`?"));
    assert!(refusal([&[], &["tracker"], &[]]).contains("there are none"));
    assert!(refusal([&[], &[], &["example.com"]]).contains("write it like"));
    for origin in ["http://127.0.0.1:1", "https://API.openai.com."] {
        assert!(refusal([&[], &[], &[origin]]).contains("list `openai` in `providers`"));
    }
}

#[test]
fn a_missing_key_is_named_only_when_asked_for() {
    let settings = "providers.p = { api = 'gemini', url = 'http://a.test', key_env = 'STIPEND_TEST_UNSET' }";
    let gateway = Gateway::new(&toml::from_str(settings).unwrap()).unwrap();
    let grant = gateway.grant(&names(&["p"]), &[], &[]).unwrap();
    assert!(grant.check_keys().unwrap_err().to_string().contains("STIPEND_TEST_UNSET"));
    assert_eq!(
        gateway.secret_variables(),
        ["ANTHROPIC_API_KEY", "GEMINI_API_KEY", "OPENAI_API_KEY", "STIPEND_TEST_UNSET"]
    );
}

#[test]
fn a_grant_sets_up_the_official_sdks_without_a_secret() {
    let gateway = gateway("providers.p = { api = 'openai', url = 'http://a.test:81/team' }");
    let grant = gateway.grant(&names(&["p", "openai", "anthropic"]), &[], &names(&["http://127.0.0.1:2"])).unwrap();
    let variables: Vec<_> = grant.environment().iter().map(|(name, value)| format!("{name}={value}")).collect();
    let expected = [
        "OPENAI_API_KEY=stipend-placeholder",
        "OPENAI_BASE_URL=http://a.test:81/team/v1",
        "ANTHROPIC_API_KEY=stipend-placeholder",
        "ANTHROPIC_BASE_URL=https://api.anthropic.com",
    ];
    assert_eq!(variables, expected);
    assert_eq!(grant.describe()[3], "http://127.0.0.1:2 (blocked: not in egress.private)");
    assert_eq!(
        ["p", "openai"].map(|name| gateway.provider(name).unwrap().bound_field),
        ["max_tokens", "max_completion_tokens"]
    );
}
