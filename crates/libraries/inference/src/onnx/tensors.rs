//! Reads a model's tensors, from itself or from the files beside it.

use std::path::{Component, Path, PathBuf};

use bytes::Bytes;
use rustc_hash::FxHashMap;

use super::messages;
use crate::element::Number;
use crate::files::read_file;
use crate::{Element, Error, Result, Tensor};

/// The files that a model's tensors may be in.
#[derive(Default)]
pub struct Files {
    /// A model that is not a file has none.
    model: Option<PathBuf>,
    read: FxHashMap<PathBuf, Bytes>,
}

impl Files {
    pub fn beside(model: &Path) -> Result<Self> {
        Ok(Self { model: Some(std::path::absolute(model)?), ..Self::default() })
    }

    fn contents(&mut self, location: &str) -> Result<Bytes> {
        let Some(model) = &self.model else { bail!("a model that is not a file has no folder to find it in") };
        let goes_down =
            Path::new(location).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
        ensure!(goes_down, "the path leaves the model's folder");
        // A model hub's cache links both the model and its data into another folder.
        let folders = [model.with_file_name("").canonicalize()?, model.canonicalize()?.with_file_name("")];
        let path = folders[0].join(location).canonicalize()?;
        ensure!(folders.iter().any(|folder| path.starts_with(folder)), "a link leaves the model's folder");
        if !self.read.contains_key(&path) {
            self.read.insert(path.clone(), read_file(&path)?);
        }
        Ok(self.read[&path].clone())
    }

    fn external(&mut self, entries: &[messages::Entry]) -> Result<Bytes> {
        let entry = |key| entries.iter().find(|entry| entry.key == key).map(|entry| entry.value.as_str());
        let location = entry("location").ok_or_else(|| error!("its external data has no location"))?;
        let mut read = || {
            let contents = self.contents(location)?;
            let number =
                |key| entry(key).map(str::parse::<usize>).transpose().map_err(|why| Error::new(why).within(key));
            let start = number("offset")?.unwrap_or(0);
            let end = number("length")?.map_or(contents.len().max(start), |length| start.saturating_add(length));
            ensure!(end <= contents.len(), "it is cut short: it has {} bytes of {end}", contents.len());
            Ok(contents.slice(start..end))
        };
        read().map_err(|error: Error| error.within(format_args!("external data `{location}`")))
    }

    pub fn tensor(&mut self, message: &messages::Tensor) -> Result<Tensor> {
        let element = Element::from_onnx(message.element.into())?;
        let listed = |numbers: &mut dyn Iterator<Item = Number>| Tensor::collect(element, &[0], numbers).data;
        let data = match element {
            _ if message.is_external => self.external(&message.external)?,
            _ if !message.raw.is_empty() => message.raw.clone(),
            Element::F32 => listed(&mut message.floats.iter().map(|&value| Number::from_float(value.into()))),
            Element::F64 => listed(&mut message.doubles.iter().copied().map(Number::from_float)),
            Element::I64 => listed(&mut message.signed.iter().copied().map(Number)),
            Element::U32 | Element::U64 => listed(&mut message.unsigned.iter().map(|&value| Number(value as i64))),
            _ => listed(&mut message.narrow.iter().map(|&bits| element.decode(bits as u64))),
        };
        Tensor::sharing(element, &message.shape, data)
    }
}

pub fn message(name: &str, tensor: &Tensor) -> messages::Tensor {
    let (shape, element, raw) = (tensor.shape.clone(), tensor.element.onnx(), tensor.data.clone());
    messages::Tensor { name: name.into(), shape, element, raw, ..Default::default() }
}
