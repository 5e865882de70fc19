use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::*;

#[test]
fn wiki_markup_keeps_its_lists_tables_links_and_code() {
    let markup = "h2. Rules\r\n* *Round* {{total}} up, -not down-\r\n*# see [the page|https://wiki.example/x/AB] !a.png|thumbnail!\r\n||Tier||Rate||\r\n|gold|{color:red}5%{color}|\r\n{code:java|title=A}\r\n# a * b\r\n{code}";
    assert_eq!(
        from_wiki(markup),
        "## Rules\n- Round `total` up, ~~not down~~\n   1. see the page (https://wiki.example/x/AB) \n| Tier | Rate |\n|---|---|\n| gold | 5% |\n\n```java\n# a * b\n```"
    );
}

#[test]
fn storage_format_keeps_its_lists_tables_and_code() {
    let storage = r#"<h2>R&amp;D&nbsp;&euro; & more</h2><ol><li><p>one<br>two</p><ul><li><s>gone</s></li></ul></li></ol><table><tbody><tr><th>A</th></tr><tr><td><p>1</p><p>2</p></td></tr></tbody></table>
        <ac:structured-macro ac:name="code"><ac:parameter ac:name="language">py</ac:parameter><ac:plain-text-body><![CDATA[if a < b:
    go()]]></ac:plain-text-body></ac:structured-macro></p><p>left open"#;
    assert_eq!(
        from_storage(storage),
        "## R&D € & more\n\n1. one\n   two\n   - ~~gone~~\n\n| A |\n|---|\n| 1 2 |\n\n```py\nif a < b:\n    go()\n```\n\nleft open"
    );
}

#[test]
fn adf_keeps_what_is_not_in_text_nodes() {
    let document = json!({ "type": "doc", "content": [{ "type": "taskList", "content": [{ "type": "taskItem", "attrs": { "state": "TODO" }, "content": [
        { "type": "mention", "attrs": { "text": "@ops" } }, { "type": "inlineCard", "attrs": { "url": "https://wiki.example/x/AB" } },
        { "type": "text", "text": "by " }, { "type": "date", "attrs": { "timestamp": "86400000" } },
    ] }] }] });
    assert_eq!(
        from_adf(&document),
        "- [ ] @ops https://wiki.example/x/AB by 1970-01-02"
    );
}

#[test]
fn deep_nesting_keeps_its_words() {
    assert!(
        from_storage(&format!("{}word", "<ul><li><table><tr><td>".repeat(20_000))).contains("word")
    );
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), cases: 2000, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn broken_storage_never_loses_the_text_before_it(rest in r"(</?(p|ul|li|table|tr|td|h1|code|ac:link)>|<|>|&|&nbsp;|<!\[CDATA\[|\]\]>|é| ){0,20}") {
        let text = from_storage(&format!("<p>first</p>{rest}"));
        prop_assert!(text.starts_with("first"));
    }

    #[test]
    fn any_wiki_markup_keeps_its_last_line(start in r"(\{code\}|\{\{|\}\}|\[|\]|\||\*|#|-|h1\. |\\|!|\n|é| ){0,20}") {
        let text = from_wiki(&format!("{start}\n\nlast"));
        prop_assert!(text.ends_with("last"));
    }
}
