//! Dropout. What a forward call reserves is the factor of each element.

use std::ffi::c_void;

use warpline_support::{Shape, arguments};

use crate::arguments::{Data, descriptor, working_type, write};
use crate::arithmetic::Function;
use crate::handle::Dnn;
use crate::tensor::{Tensor, require_alike};
use crate::types::*;
use crate::walk::{ABSENT, KERNELS, over};
use crate::{Result, ensure, require};

const STATE_BYTES: usize = size_of::<u64>();

#[derive(Clone, Copy, Default)]
pub struct Dropout {
    pub chance: f32,
    state: u64,
    seed: u64,
}

descriptor!(cudnnDropoutDescriptor_t: Dropout);

impl Dropout {
    fn new(chance: f32, state: Option<Data>, bytes: usize, seed: u64) -> Result<Self> {
        require((0.0..=1.0).contains(&chance))?;
        ensure(state.is_none() || bytes >= STATE_BYTES, CUDNN_STATUS_INVALID_VALUE)?;
        Ok(Self { chance, state: state.map_or(0, |state| state.0), seed })
    }

    fn launch(self, kernel: &str, dnn: Dnn) -> Result {
        // SAFETY: each kernel takes these or the first of them, and the program vouches for its stream.
        Ok(unsafe { KERNELS.launch(kernel, Shape::covering(1, 1), dnn.stream, arguments![self.state, self.seed]) }?)
    }

    /// Fills a packed tensor with new factors.
    pub fn draw(self, factors: Tensor, dnn: Dnn) -> Result {
        require(self.state != 0)?;
        let parameters = [factors.at(Data(0)), ABSENT.at(Data(self.state))];
        over(&[factors], &parameters).map("dropout", Settings::plain().with_numbers(&[self.chance.into()]), dnn)?;
        self.launch("reseed", dnn)
    }
}

pub fn multiply(x: Tensor, factors: Tensor, y: Tensor, dnn: Dnn) -> Result {
    Function::new(CUDNN_POINTWISE_MUL).apply([x, factors], Settings::plain(), y, dnn)
}

fn factors_of(x: Tensor) -> Tensor {
    Tensor { element: working_type(x.element), ..x }.packed((0..x.rank).rev())
}

fn reserved(tensors: [Tensor; 2], reserve: Data, bytes: usize) -> Result<Tensor> {
    require_alike(&tensors)?;
    let factors = factors_of(tensors[0]).at(reserve);
    require(bytes >= factors.bytes() as usize).map(|()| factors)
}

pub fn cudnnDropoutGetStatesSize(_: Dnn, bytes: Out<usize>) -> Result {
    bytes.write(STATE_BYTES);
    Ok(())
}

pub fn cudnnDropoutGetReserveSpaceSize(x: Tensor, bytes: Out<usize>) -> Result {
    require(x.rank > 0).map(|()| bytes.write(factors_of(x).bytes() as usize))
}

pub fn cudnnSetDropoutDescriptor(
    handle: cudnnDropoutDescriptor_t,
    dnn: Dnn,
    chance: f32,
    state: Option<Data>,
    bytes: usize,
    seed: u64,
) -> Result {
    let dropout = Dropout::new(chance, state, bytes, seed)?;
    write(handle, dropout)?;
    state.map_or(Ok(()), |_| dropout.launch("seed", dnn))
}

pub fn cudnnRestoreDropoutDescriptor(
    handle: cudnnDropoutDescriptor_t,
    _: Dnn,
    chance: f32,
    state: Option<Data>,
    bytes: usize,
    seed: u64,
) -> Result {
    write(handle, Dropout::new(chance, state, bytes, seed)?)
}

pub fn cudnnGetDropoutDescriptor(
    dropout: Dropout,
    _: Dnn,
    chance: Out<f32>,
    state: Out<*mut c_void>,
    seed: Out<u64>,
) -> Result {
    chance.write(dropout.chance);
    state.write(dropout.state as *mut c_void);
    seed.write(dropout.seed);
    Ok(())
}

pub fn cudnnDropoutForward(
    dnn: Dnn,
    dropout: Dropout,
    x: Tensor,
    from: Data,
    y: Tensor,
    to: Data,
    reserve: Data,
    bytes: usize,
) -> Result {
    let factors = reserved([x, y], reserve, bytes)?;
    dropout.draw(factors, dnn)?;
    multiply(x.at(from), factors, y.at(to), dnn)
}

pub fn cudnnDropoutBackward(
    dnn: Dnn,
    _: Dropout,
    dy: Tensor,
    from: Data,
    dx: Tensor,
    to: Data,
    reserve: Data,
    bytes: usize,
) -> Result {
    multiply(dy.at(from), reserved([dy, dx], reserve, bytes)?, dx.at(to), dnn)
}
