//! Device memory: what an engine owns, and the tensors that come and go.

use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use warpline_abi::*;
use warpline_client::{current_context, output, sys};
use warpline_support::Buffer;
use warpline_system::sync::Mutex;

use super::Current;
use crate::tensor::{check_shape, count};
use crate::{Element, Result, Tensor};

/// How many allocations wait for later outputs.
const MOST_SPARE: usize = 4;

/// Memory that any thread may free.
pub struct Allocation {
    buffer: ManuallyDrop<Buffer>,
    context: CUcontext,
    pub bytes: u64,
}

impl Allocation {
    pub fn new(bytes: u64) -> Result<Self> {
        let buffer = Buffer::new(bytes as usize)
            .map_err(|error| crate::Error::from(error).within(format_args!("cannot allocate {bytes} bytes")))?;
        Ok(Self { buffer: ManuallyDrop::new(buffer), context: current_context()?, bytes })
    }

    /// A copy of some bytes, with so many zeros after them.
    pub fn holding(bytes: &[u8], zeros: usize) -> Result<Self> {
        let memory = Self::new((bytes.len() + zeros) as u64)?;
        // SAFETY: both parts are within the new memory. A copy from pageable memory may return before it has arrived.
        unsafe {
            sys::cuMemcpyHtoD(memory.address(), bytes.as_ptr().cast(), bytes.len(), CUstream(0))?;
            sys::cuMemsetD8(memory.address() + bytes.len() as u64, 0, zeros, CUstream(0))?;
            sys::cuStreamSynchronize(CUstream(0))?;
        }
        Ok(memory)
    }

    pub fn address(&self) -> u64 {
        self.buffer.address()
    }

    /// Makes sure of so many bytes, whose contents may be lost. It grows by steps, as shapes often do so slowly.
    pub fn reserve(memory: &mut Option<Self>, bytes: u64) -> Result<u64> {
        memory.take_if(|memory| memory.bytes < bytes);
        Ok(match memory {
            Some(memory) => memory.address(),
            None => memory.insert(Self::new(with_slack(bytes))?).address(),
        })
    }
}

fn with_slack(bytes: u64) -> u64 {
    bytes.next_multiple_of((bytes.next_power_of_two() / 8).max(1 << 12))
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let _current = Current::new(self.context);
        // SAFETY: it is not used again.
        unsafe { ManuallyDrop::drop(&mut self.buffer) }
    }
}

/// Memory for outputs. Using the same again keeps the graphs that were recorded for its address.
#[derive(Default)]
pub struct Pool(Arc<Mutex<Vec<Allocation>>>);

/// It goes back to its pool at the end.
pub struct Loan(Option<Allocation>, Weak<Mutex<Vec<Allocation>>>);

impl Pool {
    /// A loan and its address.
    pub fn lend(&self, bytes: u64) -> Result<(Arc<Loan>, u64)> {
        let mut spare = self.0.lock();
        let found = spare.iter().rposition(|memory| (bytes..=2 * with_slack(bytes)).contains(&memory.bytes));
        let memory = found.map_or_else(|| Allocation::new(with_slack(bytes)), |at| Ok(spare.remove(at)))?;
        let address = memory.address();
        Ok((Arc::new(Loan(Some(memory), Arc::downgrade(&self.0))), address))
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let Some(pool) = self.1.upgrade() else { return };
        let mut spare = pool.lock();
        spare.extend(self.0.take());
        if spare.len() > MOST_SPARE {
            spare.remove(0);
        }
    }
}

/// A tensor in a device's memory, by rows and without gaps. The outputs of one run share an allocation, which lasts as
/// long as any of them or their clones.
#[derive(Clone)]
pub struct DeviceTensor {
    pub(crate) element: Element,
    pub(crate) shape: Vec<i64>,
    pub(crate) address: u64,
    pub(crate) owner: Option<Arc<Loan>>,
}

impl DeviceTensor {
    /// One whose memory is the caller's.
    ///
    /// # Safety
    /// The device of any engine that gets it can read all its elements at the address, for as long as it is used.
    pub unsafe fn from_raw(element: Element, shape: &[i64], address: u64) -> Result<Self> {
        check_shape(shape).map(|()| Self { element, shape: shape.to_vec(), address, owner: None })
    }

    /// The type of its elements.
    pub fn element(&self) -> Element {
        self.element
    }

    /// Its size along each axis.
    pub fn shape(&self) -> &[i64] {
        &self.shape
    }

    /// Where its elements are.
    pub fn address(&self) -> u64 {
        self.address
    }

    pub(crate) fn bytes(&self) -> usize {
        count(&self.shape) as usize * self.element.bytes()
    }

    /// Copies its elements to a slice of their size.
    pub fn read_into(&self, to: &mut [u8]) -> Result {
        ensure!(to.len() == self.bytes(), "the tensor has {} bytes, and not {}", self.bytes(), to.len());
        if to.is_empty() {
            return Ok(());
        }
        let owner = self.owner.as_ref().and_then(|loan| loan.0.as_ref()).map(|memory| Ok(memory.context));
        // SAFETY: the attribute is a context, and both sides have the size.
        unsafe {
            let of_address = || {
                output(|context: *mut CUcontext| {
                    sys::cuPointerGetAttribute(context.cast(), CU_POINTER_ATTRIBUTE_CONTEXT, self.address)
                })
            };
            let _current = Current::new(owner.unwrap_or_else(of_address)?)?;
            Ok(sys::cuMemcpyDtoH(to.as_mut_ptr().cast(), self.address, to.len(), CUstream(0))?)
        }
    }

    /// A copy in the host's memory.
    pub fn to_host(&self) -> Result<Tensor> {
        let mut data = vec![0; self.bytes()];
        self.read_into(&mut data)?;
        Tensor::new(self.element, &self.shape, data)
    }
}
