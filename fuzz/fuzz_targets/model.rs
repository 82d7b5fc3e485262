//! Any bytes are an ONNX model that compiles, or an error.
#![no_main]

use warpline_inference::{Precision, fuzzing};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    for precision in [Precision::Fp32, Precision::Int8] {
        fuzzing::model(bytes, precision).ok();
    }
});
