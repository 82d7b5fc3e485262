//! Tensors in NumPy's `.npy` files and in safetensors files.

use std::fs;
use std::path::Path;

use bytes::Bytes;
use npyz::{DType, NpyHeader, Order};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::element::Kind;
use crate::graph::row_strides;
use crate::{Element, Error, Result, Tensor};

const NPY: &[u8] = b"\x93NUMPY";
/// NumPy itself reads no longer header.
const LONGEST_HEADER: usize = 10_000;

/// The contents of a regular file. Anything else might never end.
pub(crate) fn read_file(path: &Path) -> Result<Bytes> {
    ensure!(fs::metadata(path)?.is_file(), "it is not a file");
    Ok(fs::read(path)?.into())
}

/// Writes a file. Until all of it is written, the path keeps what it had.
pub(crate) fn replace(path: &Path, bytes: &[u8]) -> Result {
    let write = || {
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        ensure!(path.is_file() || !path.exists(), "it is not a file");
        fs::create_dir_all(path.with_file_name(""))?;
        Ok(warpline_system::replace_file(&path, bytes)?)
    };
    write().map_err(|error: Error| error.within(format_args!("cannot write {}", path.display())))
}

/// A type in an `.npy` file, after the order of its bytes.
fn npy_type(element: Element) -> Option<String> {
    let letter = match element.kind() {
        Kind::Truth => 'b',
        Kind::Unsigned => 'u',
        Kind::Signed => 'i',
        Kind::Float => 'f',
    };
    (element != Element::BF16).then(|| format!("{letter}{}", element.bytes()))
}

fn safetensors_type(element: Element) -> Dtype {
    use Dtype::*;
    [BOOL, U8, I8, U16, I16, U32, I32, U64, I64, F16, BF16, F32, F64][element as usize]
}

fn from_npy(bytes: &Bytes) -> Result<Tensor> {
    // The parser takes memory for the header that a file claims, and time for its nesting.
    let end = bytes.iter().skip(10).take(LONGEST_HEADER).position(|&byte| byte == b'\n');
    let header = &bytes[..end.map(|end| end + 11).ok_or_else(|| error!("its header is cut short"))?];
    let is_plain = header[10..].iter().filter(|byte| b"([{".contains(byte)).count() <= 3;
    ensure!(is_plain && (header[6] == 1 || header.get(10..12) == Some(&[0, 0])), "it is not an array of plain numbers");
    let mut rest = &bytes[..];
    let header = NpyHeader::from_reader(&mut rest)?;
    let DType::Plain(name) = header.dtype() else { bail!("it is not an array of plain numbers") };
    let (name, mut data) = (name.to_string(), bytes.slice_ref(rest));
    let element = Element::all().find(|&element| npy_type(element).as_deref() == Some(&name[1..]));
    let element = element.ok_or_else(|| error!("its type, {name}, is not supported"))?;
    if name.starts_with('>') {
        data = data.chunks(element.bytes()).flat_map(|bytes| bytes.iter().rev().copied()).collect();
    }
    let shape: Vec<_> = header.shape().iter().map(|&size| size as i64).collect();
    let tensor = Tensor::sharing(element, &shape, data)?;
    if header.order() == Order::C || tensor.count() == 0 {
        return Ok(tensor);
    }
    let reversed = |sizes: &[i64]| sizes.iter().rev().copied().collect::<Vec<_>>();
    Ok(tensor.strided(0, &shape, &reversed(&row_strides(&reversed(&shape)))))
}

fn to_npy(tensor: &Tensor) -> Result<Vec<u8>> {
    let name = npy_type(tensor.element)
        .ok_or_else(|| error!("an .npy file cannot hold {}, so use .safetensors", tensor.element))?;
    let sizes: String = tensor.shape.iter().map(|size| format!("{size},")).collect();
    let header = format!("{:245}\n", format!("{{'descr': '<{name}', 'fortran_order': False, 'shape': ({sizes})}}"));
    Ok([NPY, &[1, 0, header.len() as u8, 0], header.as_bytes(), &tensor.data].concat())
}

/// The tensors of a file, with their names. That of an `.npy` file has an empty name.
pub fn read_tensors(path: impl AsRef<Path>) -> Result<Vec<(String, Tensor)>> {
    let read = || {
        let bytes = read_file(path.as_ref())?;
        if bytes.starts_with(NPY) {
            return Ok(vec![(String::new(), from_npy(&bytes)?)]);
        }
        ensure!(
            !bytes.starts_with(b"PK\x03\x04"),
            "it is a zip file, such as an .npz or a .pt: use .npy or .safetensors"
        );
        let file = SafeTensors::deserialize(&bytes)
            .map_err(|why| error!("it is not a whole .npy or safetensors file ({why})"))?;
        let tensor = |(name, view): (String, TensorView<'_>)| {
            let element = Element::all().find(|&element| safetensors_type(element) == view.dtype());
            let element =
                element.ok_or_else(|| error!("the type of `{name}`, {:?}, is not supported", view.dtype()))?;
            let shape: Vec<_> = view.shape().iter().map(|&size| size as i64).collect();
            Ok((name, Tensor::sharing(element, &shape, bytes.slice_ref(view.data()))?))
        };
        file.tensors().into_iter().map(tensor).collect()
    };
    read().map_err(|error: Error| error.within(path.as_ref().display()))
}

/// Writes one tensor to a file whose name ends in `.npy`, or any number to a safetensors file.
pub fn write_tensors(path: impl AsRef<Path>, tensors: &[(String, Tensor)]) -> Result {
    let path = path.as_ref();
    if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("npy")) {
        let [(_, tensor)] = tensors else {
            bail!("{} can hold one tensor, and there are {}", path.display(), tensors.len())
        };
        return replace(path, &to_npy(tensor)?);
    }
    let views = tensors.iter().map(|(name, tensor)| {
        let shape = tensor.shape.iter().map(|&size| size as usize).collect();
        Ok((name, TensorView::new(safetensors_type(tensor.element), shape, &tensor.data).map_err(Error::new)?))
    });
    replace(path, &safetensors::serialize(views.collect::<Result<Vec<_>>>()?, None).map_err(Error::new)?)
}
