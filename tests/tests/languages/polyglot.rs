//! `examples/polyglot` does what its page says.

use std::fs;

use crate::workshop::{Workshop, assert_contains, component, result, shared};

const EXAMPLE: &str = "examples/polyglot";

#[test]
fn four_languages_share_one_budget() {
    for task in ["split", "count", "rank", "report"] {
        component(&format!("{EXAMPLE}/{task}"));
    }
    let (source, copy) = (stipend_tests::root().join(EXAMPLE), shared(EXAMPLE));
    fs::copy(source.join("workflow.toml"), copy.join("workflow.toml")).unwrap();
    let workshop = Workshop::new();

    let stopped = result(workshop.command(&["run", "--id", "tight", "--budget", "tokens=65", "--json"]).arg(copy), 3);
    assert_eq!([&stopped["errors"][0]["task"], &stopped["tasks"]["count"]["status"]], ["rank", "done"]);

    let resumed = result(&mut workshop.command(&["resume", "tight", "--budget", "tokens=200", "--json"]), 0);
    let page = fs::read_to_string(source.join("README.md")).unwrap();
    assert_contains(&page, &resumed["tasks"]["report"]["output"].to_string());

    workshop.stipend(&["run", shared(EXAMPLE).to_str().unwrap(), "--id", "words"]);
    assert_contains(&page, workshop.stipend(&["output", "words", "report"]).trim());
}
