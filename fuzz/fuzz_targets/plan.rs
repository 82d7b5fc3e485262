//! Any bytes are a plan that compiles, or an error.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    warpline_inference::fuzzing::plan_contents(bytes.get(24..).unwrap_or_default()).ok();
});
