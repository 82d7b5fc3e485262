//! A plan, and its file.
//!
//! | Bytes | What |
//! |---|---|
//! | 8 | `WARPPLAN` |
//! | 4 | The format's version, little-endian like the rest |
//! | 4 | The CRC-32 of the contents |
//! | 8 | Their length |
//! | The rest | The contents: a protocol buffer, to which fields may be added within a version |

use std::collections::BTreeMap;
use std::path::Path;

use bytes::{Buf, Bytes};
use prost::Message;

use crate::files::{read_file, replace};
use crate::onnx::{Files, Model, messages};
use crate::{Engine, Error, Options, Port, Precision, Result, options, simplify};

const MAGIC: &[u8] = b"WARPPLAN";
const VERSION: u32 = 1;
const HEADER: usize = 24;

#[derive(Message)]
struct Contents {
    #[prost(message, required, tag = "1")]
    model: messages::Model,
    #[prost(string, tag = "2")]
    precision: String,
    /// For each of the model's inputs.
    #[prost(message, repeated, tag = "3")]
    shapes: Vec<Shapes>,
    #[prost(message, required, tag = "4")]
    tuning: Tuning,
}

#[derive(Message)]
struct Shapes {
    #[prost(int64, repeated, tag = "1")]
    least: Vec<i64>,
    #[prost(int64, repeated, tag = "2")]
    usual: Vec<i64>,
    #[prost(int64, repeated, tag = "3")]
    most: Vec<i64>,
}

/// What timing has found. Any choice gives right results, so one from another release costs only speed.
#[derive(Clone, Message)]
pub(crate) struct Tuning {
    #[prost(string, tag = "1")]
    pub device: String,
    /// By the description of a layer.
    #[prost(btree_map = "string, uint32", tag = "2")]
    pub choices: BTreeMap<String, u32>,
}

/// An optimised model, which runs on any device. Its clones share their weights.
#[derive(Clone)]
pub struct Plan {
    pub(crate) model: Model,
    pub(crate) precision: Precision,
    pub(crate) inputs: Vec<Port>,
    pub(crate) tuning: Tuning,
}

impl Plan {
    /// Optimises an ONNX file, and tunes it on the calling thread's device. `progress` hears of each stage.
    pub fn build(model: impl AsRef<Path>, options: &Options, mut progress: impl FnMut(&str)) -> Result<Self> {
        let path = model.as_ref();
        let mut build = || {
            progress("reading the model");
            let (bytes, files) = (read_file(path)?, Files::beside(path)?);
            let mut engine = Engine::untuned(Self::untuned(bytes, files, options, &mut progress)?)?;
            engine.check_shapes()?;
            engine.tune(&mut progress)?;
            Ok(engine.plan().clone())
        };
        build().map_err(|error: Error| error.within(path.display()))
    }

    /// All of a build that needs no device.
    pub(crate) fn untuned(
        bytes: Bytes,
        mut files: Files,
        options: &Options,
        progress: &mut dyn FnMut(&str),
    ) -> Result<Self> {
        ensure!(!bytes.starts_with(MAGIC), "it is a plan already");
        ensure!(!bytes.starts_with(b"version https://git-lfs"), "it is a pointer of Git LFS, and not the model itself");
        let message =
            messages::Model::decode(bytes).map_err(|why| error!("it is not an ONNX model, or is cut short ({why})"))?;
        let mut model = Model::from_message(message, &mut files, false)?;
        drop(files);
        let inputs = options::ports(&model, &options.shapes)?;
        progress("folding constants and preparing weights");
        simplify::simplify(&mut model, options.precision)?;
        Ok(Self { model, precision: options.precision, inputs, tuning: Tuning::default() })
    }

    /// Reads a plan's file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        read_file(path.as_ref()).and_then(Self::parse).map_err(|error| error.within(path.as_ref().display()))
    }

    /// Reads the bytes of such a file.
    pub fn from_bytes(bytes: impl AsRef<[u8]> + Send + 'static) -> Result<Self> {
        Self::parse(Bytes::from_owner(bytes))
    }

    fn parse(mut bytes: Bytes) -> Result<Self> {
        ensure!(bytes.starts_with(MAGIC), "it is not a plan: `warpline infer build` makes one from an ONNX model");
        ensure!(bytes.len() >= HEADER, "the plan is cut short, within its header");
        bytes.advance(MAGIC.len());
        let (version, checksum, length, found) =
            (bytes.get_u32_le(), bytes.get_u32_le(), bytes.get_u64_le(), bytes.len() as u64);
        ensure!(version == VERSION, "the plan has version {version}, and this release of Warpline reads {VERSION}");
        ensure!(found >= length, "the plan is cut short: it has {found} bytes of {length}");
        ensure!(found == length && crc32fast::hash(&bytes) == checksum, "the plan is damaged: its checksum is wrong");
        Self::from_contents(bytes).map_err(|error| error.within("the plan is damaged"))
    }

    pub(crate) fn from_contents(bytes: Bytes) -> Result<Self> {
        let Contents { model, precision, shapes, tuning } = Contents::decode(bytes).map_err(Error::new)?;
        let model = Model::from_message(model, &mut Files::default(), true)?;
        ensure!(shapes.len() == model.inputs.len(), "it lacks an input's shapes");
        let port = |(input, Shapes { least, usual, most }): (&messages::Port, _)| {
            Port { name: input.name.clone(), element: input.described()?.0, shapes: [least, usual, most] }.checked()
        };
        let inputs = model.inputs.iter().zip(shapes).map(port).collect::<Result<_>>()?;
        Ok(Self { model, precision: precision.parse()?, inputs, tuning })
    }

    /// The bytes of its file.
    pub fn to_bytes(&self) -> Vec<u8> {
        let shapes = self.inputs.iter().map(|port| port.shapes.clone()).map(|[least, usual, most]| Shapes {
            least,
            usual,
            most,
        });
        let (model, precision, tuning) = (self.model.to_message(), self.precision.to_string(), self.tuning.clone());
        let contents = Contents { model, precision, shapes: shapes.collect(), tuning };
        let mut bytes = Vec::with_capacity(HEADER + contents.encoded_len());
        bytes.resize(HEADER, 0);
        contents.encode(&mut bytes).expect("a vector grows");
        let (header, contents) = bytes.split_at_mut(HEADER);
        let (checksum, length) = (crc32fast::hash(contents).to_le_bytes(), (contents.len() as u64).to_le_bytes());
        header.copy_from_slice(&[MAGIC, &VERSION.to_le_bytes(), &checksum, &length].concat());
        bytes
    }

    /// Writes its file. Until all of it is written, the path keeps what it had.
    pub fn save(&self, path: impl AsRef<Path>) -> Result {
        replace(path.as_ref(), &self.to_bytes())
    }

    /// Its inputs, in the model's order.
    pub fn inputs(&self) -> &[Port] {
        &self.inputs
    }

    /// The names of its outputs, in order.
    pub fn outputs(&self) -> &[String] {
        &self.model.outputs
    }

    /// What it was built with.
    pub fn precision(&self) -> Precision {
        self.precision
    }

    /// The name of the device that it is tuned for.
    pub fn device(&self) -> &str {
        &self.tuning.device
    }
}
