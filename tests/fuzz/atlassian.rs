#![no_main]

#[path = "../../crates/tickets/src/text/mod.rs"]
mod text;

libfuzzer_sys::fuzz_target!(|body: &str| {
    let document = serde_json::from_str(body).unwrap_or_default();
    for written in [
        text::from_storage(body),
        text::from_wiki(body),
        text::from_adf(&document),
    ] {
        // A page must not be able to fill the memory.
        assert!(
            written.len() <= 1000 + 200 * body.len(),
            "{} bytes became {}",
            body.len(),
            written.len()
        );
    }
});
