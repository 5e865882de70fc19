#![no_main]

#[path = "../../crates/fix/src/edit/mod.rs"]
#[allow(dead_code)]
mod edit;

// A model's answer, a form feed, and the file that it edits.
libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut parts = bytes.splitn(2, |byte| *byte == b'\x0c');
    let (answer, file) = (
        String::from_utf8_lossy(parts.next().unwrap_or_default()),
        parts.next(),
    );
    for edit in edit::parse(&answer).unwrap_or_default().0 {
        if let (Ok(edited), Some(Ok(text))) = (edit.apply(file), file.map(str::from_utf8))
            && !text.contains('\0')
        {
            assert!(str::from_utf8(&edited).is_ok(), "the encoding has changed");
        }
    }
});
