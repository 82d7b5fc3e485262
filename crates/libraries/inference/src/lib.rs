//! Optimises an ONNX model once, then runs it on a GPU or on Warpline's CPU device.
//!
//! This crate's interface is public. A program that uses it finds the toolkit's driver and kernels when it is started by
//! `warpline run`, or has the toolkit's `lib64` in `LD_LIBRARY_PATH`.
//!
//! ```no_run
//! use warpline_inference::{Engine, Options, Plan, Tensor};
//!
//! Plan::build("model.onnx", &Options::default(), |stage| eprintln!("{stage}"))?.save("model.plan")?;
//!
//! let mut engine = Engine::new(Plan::load("model.plan")?)?;
//! let input = Tensor::from_floats(&[1, 4], &[0.5, 1.0, -2.0, 0.0])?;
//! let outputs = engine.run(&[(&input).into()])?;
//! println!("{:?}", outputs[0].to_host()?.to_floats());
//! # Ok::<(), warpline_inference::Error>(())
//! ```

#[macro_use]
mod error;

mod arena;
mod device;
mod element;
mod engine;
mod files;
#[doc(hidden)]
pub mod fuzzing;
mod generate;
mod graph;
mod onnx;
mod operators;
mod options;
mod plan;
mod schedule;
mod simplify;
mod tensor;

pub use device::DeviceTensor;
pub use element::Element;
pub use engine::{Engine, Input, Layer};
pub use error::{Error, Result};
pub use files::{read_tensors, write_tensors};
pub use operators::names as operators;
pub use options::{Options, Port, Precision, ShapeRange};
pub use plan::Plan;
pub use tensor::{MOST_AXES, MOST_ELEMENTS, Tensor};

include!(concat!(env!("OUT_DIR"), "/exports.rs"));
