//! Building plans, and running them.

use std::ffi::{CStr, CString, OsStr, c_char, c_void};
use std::os::unix::ffi::OsStrExt;

use warpline_inference::{DeviceTensor, Engine, Input, MOST_AXES, Options, Plan, Tensor};
use warpline_support::{Handles, strings};

use crate::types::*;
use crate::{Result, c_text, element, number};

pub struct Loaded {
    pub engine: Engine,
    /// Of its inputs, and of its outputs.
    names: [Vec<CString>; 2],
}

static ENGINES: Handles<Loaded> = Handles::empty();
/// The outputs of each run, and their device.
static RESULTS: Handles<(Vec<DeviceTensor>, i32)> = Handles::empty();

const NO_ENGINE: &str = "the engine does not exist";
const NO_RESULTS: &str = "the results do not exist";

pub fn with_engine<T>(engine: wlEngine, using: impl FnOnce(&mut Loaded) -> Result<T>) -> Result<T> {
    ENGINES.with(engine.0, using).ok_or(NO_ENGINE)?
}

/// One output of a run, and its device.
pub fn output(results: wlResults, index: i32) -> Result<(DeviceTensor, i32)> {
    RESULTS.with(results.0, |(outputs, device)| Ok((at(outputs, index)?.clone(), *device))).ok_or(NO_RESULTS)?
}

fn at<T>(all: &[T], index: i32) -> Result<&T> {
    Ok(all.get(index as usize).ok_or_else(|| format!("there is no number {index} among {}", all.len()))?)
}

/// A shape, as a structure's field.
pub fn padded(shape: &[i64]) -> [i64; MOST_AXES] {
    std::array::from_fn(|axis| shape.get(axis).copied().unwrap_or(0))
}

fn path(text: &CStr) -> &OsStr {
    OsStr::from_bytes(text.to_bytes())
}

pub fn wlInferBuild(
    model: &CStr,
    plan: &CStr,
    precision: Option<&CStr>,
    shapes: *const *const c_char,
    count: i32,
    progress: wlProgress,
    user: *mut c_void,
) -> Result {
    let mut options = Options::default();
    options.precision = precision.map_or(Ok(options.precision), |name| name.to_string_lossy().parse())?;
    // SAFETY: the program vouches for its array.
    for shape in unsafe { strings(shapes, count as usize) }.ok_or("a shape is null")? {
        options.shapes.push(shape.parse()?);
    }
    // SAFETY: the program vouches for its function.
    let report =
        |stage: &str| progress.into_iter().for_each(|progress| unsafe { progress(c_text(stage).as_ptr(), user) });
    Ok(Plan::build(path(model), &options, report)?.save(path(plan))?)
}

pub fn wlInferLoad(handle: Out<wlEngine>, plan: &CStr) -> Result {
    let engine = Engine::new(Plan::load(path(plan))?)?;
    let inputs = engine.plan().inputs().iter().map(|port| c_text(&port.name)).collect();
    let names = [inputs, engine.plan().outputs().iter().map(|name| c_text(name)).collect()];
    handle.write(wlEngine(ENGINES.insert(Loaded { engine, names })));
    Ok(())
}

pub fn wlInferDestroy(engine: wlEngine) -> Result {
    Ok(ENGINES.remove(engine.0).ok_or(NO_ENGINE)?)
}

pub fn wlInferDescribe(
    engine: wlEngine,
    inputs: Option<Out<i32>>,
    outputs: Option<Out<i32>>,
    device: Option<Out<i32>>,
) -> Result {
    let numbers = with_engine(engine, |Loaded { engine, names }| {
        Ok([names[0].len() as i32, names[1].len() as i32, engine.device()])
    })?;
    [inputs, outputs, device]
        .iter()
        .zip(numbers)
        .for_each(|(place, number)| place.iter().for_each(|place| place.write(number)));
    Ok(())
}

pub fn wlInferInput(engine: wlEngine, index: i32, described: Out<wlPort>) -> Result {
    with_engine(engine, |Loaded { engine, names }| {
        let (port, name) = (at(engine.plan().inputs(), index)?, at(&names[0], index)?.as_ptr());
        let [least, usual, most] = port.shapes.each_ref().map(|shape| padded(shape));
        described.write(wlPort {
            name,
            element: number(port.element),
            rank: port.shapes[0].len() as i32,
            least,
            usual,
            most,
        });
        Ok(())
    })
}

pub fn wlInferOutputName(engine: wlEngine, index: i32, name: Out<*const c_char>) -> Result {
    with_engine(engine, |loaded| at(&loaded.names[1], index).map(|found| name.write(found.as_ptr())))
}

/// An input as the engine takes it.
///
/// # Safety
/// Its elements are where it says, for as long as the result is used.
unsafe fn borrowed(tensor: &wlTensor) -> Result<std::result::Result<Tensor, DeviceTensor>> {
    let (element, shape) =
        (element(tensor.element)?, tensor.shape.get(..tensor.rank as usize).ok_or("its rank is out of range")?);
    // SAFETY: the caller's promise. This also checks the shape, before a slice is made of it.
    let on_device = unsafe { DeviceTensor::from_raw(element, shape, tensor.data as u64) }?;
    // SAFETY: the caller's promise.
    let bytes = || unsafe { slice::<u8>(tensor.data.cast(), shape.iter().product::<i64>() as usize * element.bytes()) };
    match tensor.isOnDevice {
        _ if tensor.data.is_null() && !shape.contains(&0) => Err("its data is null".into()),
        0 => Ok(Ok(Tensor::new(element, shape, bytes().unwrap_or_default())?)),
        _ => Ok(Err(on_device)),
    }
}

pub fn wlInferRun(
    engine: wlEngine,
    inputs: *const wlTensor,
    input_count: i32,
    outputs: Out<wlTensor>,
    output_count: i32,
    results: Out<wlResults>,
) -> Result {
    // SAFETY: the program vouches for its array and its tensors, and the engine keeps none of them.
    let inputs = unsafe { slice(inputs, input_count as usize) }.ok_or("the inputs are null")?.iter().enumerate().map(
        |(at, input)| {
            // SAFETY: as above.
            unsafe { borrowed(input) }.map_err(|failure| format!("input number {at}: {}", failure.0))
        },
    );
    let inputs = inputs.collect::<std::result::Result<Vec<_>, _>>()?;
    let inputs: Vec<_> = inputs.iter().map(|input| input.as_ref().map_or_else(Input::Device, Input::Host)).collect();
    let (made, device) = with_engine(engine, |Loaded { engine, names }| match names[1].len() {
        count if count == output_count as usize => Ok((engine.run(&inputs)?, engine.device())),
        count => Err(format!("the plan has {count} outputs, and there is room for {output_count}").into()),
    })?;
    for (at, tensor) in made.iter().enumerate() {
        let (data, rank, shape) =
            (tensor.address() as *mut c_void, tensor.shape().len() as i32, padded(tensor.shape()));
        // SAFETY: the program has room for so many.
        unsafe {
            outputs.as_ptr().add(at).write(wlTensor {
                data,
                isOnDevice: 1,
                element: number(tensor.element()),
                rank,
                shape,
            })
        };
    }
    results.write(wlResults(RESULTS.insert((made, device))));
    Ok(())
}

pub fn wlInferRead(results: wlResults, index: i32, host: *mut c_void, bytes: usize) -> Result {
    // SAFETY: the program has so much room there.
    let room = if host.is_null() { &mut [] } else { unsafe { std::slice::from_raw_parts_mut(host.cast(), bytes) } };
    Ok(output(results, index)?.0.read_into(room)?)
}

pub fn wlInferRelease(results: wlResults) -> Result {
    Ok(RESULTS.remove(results.0).ok_or(NO_RESULTS)?)
}
