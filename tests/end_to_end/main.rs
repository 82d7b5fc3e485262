//! Tests of the built toolkit, one module a topic. Those marked `#[ignore]` run in `./dev test --long`.

mod api;
mod baseline;
mod build_systems;
mod check;
mod collectives;
mod compiler;
mod compilers;
mod cuda_12;
mod debug;
mod device;
mod doctor;
mod headers;
mod inference;
mod instructions;
mod languages;
mod libraries;
mod math;
mod profile;
mod programs;
mod python;
mod pytorch;
mod running;
mod sharing;
mod stored;
mod textures;
mod verify;
