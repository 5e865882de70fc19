#![no_main]

use deputy_core::command::Command;

libfuzzer_sys::fuzz_target!(|text: &str| {
    // What the webhook turns away is never parsed.
    if Command::parse(text, &["deputy".to_owned()]).is_some() {
        assert!(Command::may_be_in(text));
    }
});
