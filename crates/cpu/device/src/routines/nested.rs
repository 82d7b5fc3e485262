//! The device runtime: kernels that launch kernels.
//!
//! CUDA promises only that a child starts after its launch and ends before its parent counts as finished. So children
//! wait until the parent's blocks are done and then run in the order of their launches, which satisfies every stream
//! and event that the parent may have used.

use std::ffi::CStr;
use std::sync::Arc;

use rustc_hash::FxHashMap;
use warpline_machine::{Caller, Fault, Slot, memory};
use warpline_system::sync::Mutex;

use crate::graph::Plan;
use crate::memory::{Extent, Fill, Place, Transfer};
use crate::{Error, Function, Id, Launch, LaunchConfig, Limit, Operation, explain};

/// `cudaStreamTailLaunch`: what is launched into it runs after all other children.
const TAIL_STREAM: u64 = 3;
/// Bounds the memory of a kernel that launches without end. A GPU's limit is on launches that have yet to run, which
/// here is all of them.
const MOST_CHILDREN: usize = 1 << 20;

/// Answers the questions that kernels ask in the numbers of the C API.
pub trait Catalogue: Send + Sync + std::fmt::Debug {
    /// An attribute of a device.
    fn attribute(&self, attribute: u32, device: i32) -> Option<i32>;
    /// The limit with this number.
    fn limit(&self, limit: u32) -> Option<Limit>;
    /// The name and the description of an error.
    fn error(&self, error: u32) -> [&'static CStr; 2];
}

// The values of `cudaError_t` that a kernel can get.
const SUCCESS: u32 = 0;
const INVALID_VALUE: u32 = 1;
const OUT_OF_MEMORY: u32 = 2;
const INVALID_CONFIGURATION: u32 = 9;
const TOO_MANY_LAUNCHES: u32 = 69;
const INVALID_FUNCTION: u32 = 98;

/// Room for a child's arguments, and its shape if that came with the request for room.
struct Parameters {
    bytes: Vec<u128>,
    target: Option<Target>,
}

#[derive(Clone, Copy)]
struct Target {
    kernel: u64,
    config: LaunchConfig,
}

#[derive(Default)]
struct State {
    ordinary: Vec<Operation>,
    tail: Vec<Operation>,
    /// By address.
    parameters: FxHashMap<u64, Parameters>,
    /// The last error of each thread that has had one, by block and rank.
    errors: FxHashMap<([u32; 3], u32), u32>,
}

/// What one grid has asked of the device runtime.
#[derive(Default)]
pub struct Children(Mutex<Option<Box<State>>>);

/// One thread's arguments.
struct Arguments<'a> {
    slots: &'a [&'a Slot],
    lane: usize,
}

impl Arguments<'_> {
    fn wide(&self, index: usize) -> Result<u64, Fault> {
        self.slots.get(index).map(|slot| slot.0[self.lane]).ok_or(Fault::IllegalInstruction)
    }

    fn word(&self, index: usize) -> Result<u32, Fault> {
        self.slots.get(index).map(|slot| slot.words()[self.lane]).ok_or(Fault::IllegalInstruction)
    }

    /// Two `dim3`s and a size of shared memory, from `first` on.
    fn config(&self, first: usize) -> Result<LaunchConfig, Fault> {
        let shape = |first| Ok::<_, Fault>([self.word(first)?, self.word(first + 1)?, self.word(first + 2)?]);
        Ok(LaunchConfig {
            grid: shape(first)?,
            block: shape(first + 3)?,
            shared: self.word(first + 6)?,
            ..Default::default()
        })
    }
}

/// What a function returns.
enum Outcome {
    Status(u32),
    /// An error that is being read, not raised.
    Word(u32),
    Address(u64),
}

impl Children {
    /// Takes all that has been launched, in the order in which it must run.
    pub fn take(&self) -> Option<Arc<Plan>> {
        let State { mut ordinary, tail, .. } = *self.0.lock().take()?;
        ordinary.extend(tail);
        (!ordinary.is_empty()).then(|| Plan::chain(ordinary))
    }

    /// Runs the function `name` for one lane.
    ///
    /// # Safety
    /// It writes through the kernel's pointers.
    pub unsafe fn call(
        &self,
        parent: &Function,
        name: &str,
        caller: Caller,
        lane: usize,
        args: &[&Slot],
        results: &mut [&mut Slot],
    ) -> Result<(), Fault> {
        let mut state = self.0.lock();
        let state = state.get_or_insert_default();
        let thread = (caller.block, caller.first_thread + lane as u32);
        // nvcc's headers rename the functions, and give some a twin for per-thread default streams.
        let short =
            name.strip_prefix("__cudaCDP2").or(name.strip_prefix("cuda")).unwrap_or(name).trim_end_matches("_ptsz");
        // SAFETY: the caller's promise.
        let outcome = unsafe { state.call(parent, short, thread, &Arguments { slots: args, lane }) }?;
        let Some(outcome) = outcome else {
            explain!("{name} is not supported in kernels");
            return Err(Fault::Trap);
        };
        if let Outcome::Status(error @ 1..) = outcome {
            state.errors.insert(thread, error);
        }
        match (outcome, results.first_mut()) {
            (Outcome::Status(word) | Outcome::Word(word), Some(result)) => result.words_mut()[lane] = word,
            (Outcome::Address(address), Some(result)) => result.0[lane] = address,
            (_, None) => {}
        }
        Ok(())
    }
}

impl State {
    unsafe fn call(
        &mut self,
        parent: &Function,
        name: &str,
        thread: ([u32; 3], u32),
        args: &Arguments,
    ) -> Result<Option<Outcome>, Fault> {
        let context = parent.context();
        let store = |bytes: usize, value: u64| {
            // SAFETY: the first argument is where the kernel wants the result.
            unsafe { memory::store(args.wide(0)?, bytes, value.into()) }.map(|()| Outcome::Status(SUCCESS))
        };
        Ok(Some(match name {
            "GetParameterBuffer" => Outcome::Address(self.parameters(args.wide(1)?, None)),
            "GetParameterBufferV2" => {
                let target = Target { kernel: args.wide(0)?, config: args.config(1)? };
                let size = parent.sibling(target.kernel).map_or(0, |child| child.kernel().info().param_size);
                Outcome::Address(self.parameters(size.into(), Some(target)))
            }
            "LaunchDevice" => {
                let target = Target { kernel: args.wide(0)?, config: args.config(2)? };
                Outcome::Status(self.launch(parent, Some(target), args.wide(1)?, args.wide(9)?))
            }
            "LaunchDeviceV2" => Outcome::Status(self.launch(parent, None, args.wide(0)?, args.wide(1)?)),
            "MemcpyAsync" => {
                let (to, from, extent) =
                    (Place::row(args.wide(0)?), Place::row(args.wide(1)?), Extent::row(args.wide(2)?));
                // SAFETY: the kernel has asked for this copy, and both sides are checked to be allocated.
                let copy = unsafe { Transfer::new(context.memory(), to, from, extent) }.ok();
                let copy = copy.filter(|copy| copy.destination_kind().and(copy.source_kind()).is_some());
                Outcome::Status(self.push(copy.map(|copy| Operation::Copy(Arc::new(copy))), args.wide(4)?))
            }
            "MemsetAsync" => {
                let (to, value, extent) = (Place::row(args.wide(0)?), args.word(1)? as u8, Extent::row(args.wide(2)?));
                // SAFETY: the kernel has asked for this fill.
                let fill = unsafe { Fill::new(context.memory(), to, extent, &[value]) };
                Outcome::Status(self.push(fill.ok().map(Operation::Fill), args.wide(3)?))
            }
            "StreamCreateWithFlags" | "EventCreateWithFlags" => store(8, Id::new().get() << 4)?,
            "StreamDestroy" | "StreamWaitEvent" | "EventRecord" | "EventRecordWithFlags" | "EventDestroy" => {
                Outcome::Status(SUCCESS)
            }
            "Malloc" => match context.heap().allocate(context, args.wide(1)?, 256) {
                Some(address) => store(8, address)?,
                None => Outcome::Status(OUT_OF_MEMORY),
            },
            "Free" if args.wide(0)? == 0 => Outcome::Status(SUCCESS),
            "Free" => Outcome::Status(context.heap().free(args.wide(0)?).map_or(INVALID_VALUE, |()| SUCCESS)),
            "GetDevice" => store(4, context.device() as u64)?,
            "GetDeviceCount" => store(4, context.system().settings().devices as u64)?,
            "GetLastError" => Outcome::Word(self.errors.remove(&thread).unwrap_or(SUCCESS)),
            "PeekAtLastError" => Outcome::Word(self.errors.get(&thread).copied().unwrap_or(SUCCESS)),
            "GraphSetConditional" => store(4, args.word(1)?.into())?,
            _ => {
                let Some(catalogue) = context.system().settings().catalogue else { return Ok(None) };
                match name {
                    "GetErrorName" => Outcome::Address(catalogue.error(args.word(0)?)[0].as_ptr() as u64),
                    "GetErrorString" => Outcome::Address(catalogue.error(args.word(0)?)[1].as_ptr() as u64),
                    "DeviceGetAttribute" => match catalogue.attribute(args.word(1)?, args.word(2)? as i32) {
                        Some(value) => store(4, value as u64)?,
                        None => Outcome::Status(INVALID_VALUE),
                    },
                    "DeviceGetLimit" => match catalogue.limit(args.word(1)?) {
                        Some(limit) => store(8, context.limit(limit))?,
                        None => Outcome::Status(INVALID_VALUE),
                    },
                    _ => return Ok(None),
                }
            }
        }))
    }

    /// The address of room for `size` bytes of arguments, or zero.
    fn parameters(&mut self, size: u64, target: Option<Target>) -> u64 {
        if size > 1 << 15 || self.parameters.len() >= MOST_CHILDREN {
            return 0;
        }
        let mut bytes = vec![0; size as usize / 16 + 1];
        let address = bytes.as_mut_ptr() as u64;
        self.parameters.insert(address, Parameters { bytes, target });
        address
    }

    fn launch(&mut self, parent: &Function, target: Option<Target>, parameters: u64, stream: u64) -> u32 {
        let parameters = self.parameters.remove(&parameters).unwrap_or(Parameters { bytes: Vec::new(), target: None });
        let Some(Target { kernel, config }) = target.or(parameters.target) else { return INVALID_VALUE };
        let Ok(function) = parent.sibling(kernel) else { return INVALID_FUNCTION };
        let fill = |bytes: &mut [u8]| {
            let given = parameters.bytes.iter().flat_map(|chunk| chunk.to_ne_bytes());
            bytes.iter_mut().zip(given).for_each(|(byte, given)| *byte = given);
            Ok(())
        };
        // SAFETY: the kernel has asked for this launch.
        match unsafe { Launch::new(function, config, fill) } {
            Ok(launch) => self.push(Some(Operation::Launch(Arc::new(launch))), stream),
            Err(Error::InvalidPtx) => INVALID_FUNCTION,
            Err(_) => INVALID_CONFIGURATION,
        }
    }

    fn push(&mut self, operation: Option<Operation>, stream: u64) -> u32 {
        let queue = if stream == TAIL_STREAM { &mut self.tail } else { &mut self.ordinary };
        match operation {
            None => INVALID_VALUE,
            Some(_) if queue.len() >= MOST_CHILDREN => TOO_MANY_LAUNCHES,
            Some(operation) => {
                queue.push(operation);
                SUCCESS
            }
        }
    }
}
