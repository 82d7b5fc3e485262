//! Translating nvcc's dialect moves nothing to another line.
#![no_main]

libfuzzer_sys::fuzz_target!(|source: &[u8]| {
    let lines = |text: &[u8]| text.iter().filter(|&&byte| byte == b'\n').count();
    assert_eq!(lines(&warpline_cc::dialect::translate(source, true)), lines(source));
});
