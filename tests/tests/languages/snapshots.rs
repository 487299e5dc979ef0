//! Python and JavaScript components hold the memory of an interpreter that ran in the build.

use std::collections::HashSet;
use std::fs;

use serde_json::json;

use crate::workshop::{BUILDERS_SECRET, Workshop, assert_contains, component, single};

in_languages!([python, js, ts]: every_source_of_randomness_differs, the_builders_environment_is_left_out);

fn every_source_of_randomness_differs(language: &str) {
    let workflow = single(language, json!({ "action": "entropy" }), json!({ "each": [1, 2, 3] }));
    let workshop = Workshop::new();
    let runs = [(); 2].map(|()| workshop.run(&workflow, 0));
    for source in 0..3 {
        let attempts = runs.iter().flat_map(|run| run["tasks"]["only"]["output"].as_array().unwrap());
        let drawn: HashSet<_> = attempts.map(|attempt| attempt[source].as_str().unwrap()).collect();
        assert_eq!(drawn.len(), 6, "source {source}: {drawn:?}");
    }
}

fn the_builders_environment_is_left_out(language: &str) {
    let run = Workshop::new().run(&single(language, json!({ "action": "environment" }), json!({})), 0);
    let expected = match language {
        "python" => json!({ "HOME": "/home" }),
        _ => json!({ "OPENAI_API_KEY": "placeholder", "ANTHROPIC_API_KEY": "placeholder" }),
    };
    assert_eq!(run["tasks"]["only"]["output"], expected);

    let bytes = fs::read(component(&format!("tests/languages/{language}"))).unwrap();
    let text = String::from_utf8_lossy(&bytes);
    assert!(text.contains("spinning"), "the guest's own strings can be found in its component");
    assert!(!text.contains(BUILDERS_SECRET));
}

#[test]
fn a_late_import_works_in_python() {
    let import = |module| single("python", json!({ "action": "late_import", "module": module }), json!({}));
    let workshop = Workshop::new();
    for module in ["colorsys", "xml.dom.minidom", "statistics"] {
        assert_eq!(workshop.run(&import(module), 0)["tasks"]["only"]["output"], module);
    }
    let run = workshop.run(&import("no_such_module"), 1);
    assert_contains(run["errors"][0]["message"].as_str().unwrap(), "No module named 'no_such_module'");
}
