//! Matrix products and convolutions: which kernel takes each, and the layout that it wants.

use super::Function::{self, *};
use super::{ABSENT, Graph, Index, Meaning, Node, Op, Strided, Value};
use crate::Element;
use crate::element::Number;
use crate::tensor::count;

/// How a window moves along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window {
    pub taps: i64,
    pub stride: i64,
    pub dilation: i64,
    /// Before the first element, and after the last.
    pub padding: [i64; 2],
    /// How many places it stops at.
    pub output: i64,
}

/// Its result is `activation(scales A B + bias + residual)`. Each row of that is contiguous, whatever the node's shape.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Layer {
    /// For a convolution.
    pub windows: Option<[Window; 2]>,
    /// The length of a row, which may be more than B has.
    pub columns: i64,
    pub activation: Option<Function>,
}

/// The inputs of a layer. All but the first two may be absent.
#[derive(Clone, Copy)]
pub enum Operand {
    /// Matrices, rows and terms; or images, rows, columns and channels.
    A,
    /// Matrices, columns and terms; or filters, rows, columns and channels. Unless it is a constant, the portable
    /// kernel wants matrices, panels, terms and columns.
    B,
    Scales,
    Bias,
    Residual,
}

impl Window {
    /// How many elements it covers in all its places, with the padding.
    pub fn span(&self) -> i64 {
        (self.output - 1) * self.stride + (self.taps - 1) * self.dilation + 1
    }
}

impl Graph {
    /// What some windows see of a value's last axes. Their places take those axes, and their taps follow.
    pub fn windows(&mut self, value: Value, windows: &[Window], fill: Number) -> Value {
        let outer = &self.shape(value)[..self.rank(value) - windows.len()];
        let each = |part: fn(&Window) -> i64| windows.iter().map(part).collect::<Vec<_>>();
        let starts = [vec![0; outer.len()], each(|window| window.padding[0])].concat();
        let padded = self.pad(value, &[outer, &each(Window::span)].concat(), &starts, fill);
        let shape = [outer, &each(|window| window.output), &each(|window| window.taps)].concat();
        let mut map = Index::variables(&shape);
        let taps = map.split_off(outer.len() + windows.len());
        for ((index, tap), window) in map[outer.len()..].iter_mut().zip(taps).zip(windows) {
            *index = index.clone() * window.stride + tap * window.dilation;
        }
        self.view(padded, &shape, map)
    }

    /// Whether a value is some of a constant, which the host can prepare once.
    pub fn is_weights(&self, value: Value) -> bool {
        matches!(self[self.base(value)].op, Op::Constant(_)) && self.strided(value).is_some()
    }

    /// The same value, stored as some type with strides that a kernel accepts, or else by rows.
    pub(super) fn prepared(&mut self, value: Value, stored: Element, accepts: impl Fn(&Strided) -> bool) -> Value {
        let place = self.strided(value).filter(accepts);
        match (place.map(|place| &self[place.base]), &self[value].op) {
            (Some(base), _) if base.stored == stored => value,
            // A copy of the base lets what computes that write the new type itself.
            (Some(base), Op::View(map, None)) if base.count() <= self[value].count() => {
                let (map, order) = (map.clone(), base.order.clone());
                let copy = self.copy(self.base(value), stored, &order);
                self.view(copy, &self.shape(value), map)
            }
            _ => self.copy(value, stored, &Vec::from_iter(0..self.rank(value))),
        }
    }

    /// The same, with its last axis contiguous, and for Tensor Cores with each line of that aligned if it can be.
    pub(super) fn in_lines(&mut self, value: Value, stored: Element) -> Value {
        let (shape, run) = (self.shape(value), if stored == Element::F32 { 1 } else { 16 / stored.bytes() as i64 });
        self.prepared(value, stored, |place| {
            let mut axes = place.strides.iter().zip(&shape).rev();
            axes.next().is_some_and(|(&stride, &size)| stride == 1 || size == 1)
                && axes.all(|(&stride, &size)| size == 1 || stride > 0 && stride % run == 0)
                && place.offset % run == 0
        })
    }

    /// The type that the kernel for a layer takes its factors in, if there is a kernel.
    pub(super) fn factor_type(&self, element: Element) -> Option<Element> {
        match element {
            _ if self.machine.panel == 0 => None,
            Element::I8 if self.machine.has_tensor_cores => Some(element),
            Element::F16 | Element::BF16 if self.machine.has_tensor_cores => Some(element),
            Element::F32 => self.machine.half.or(Some(element)),
            Element::I8 | Element::F16 | Element::BF16 => Some(Element::F32),
            _ => None,
        }
    }

    /// B's columns in panels, with zeros after the last.
    fn panels(&mut self, b: Value) -> Value {
        let ([matrices, columns, terms], width) =
            (self.shape(b).try_into().expect("B has three axes"), self.machine.panel);
        let panels = (columns + width - 1) / width;
        let padded = self.pad(b, &[matrices, panels * width, terms], &[0; 3], Number(0));
        let cut = self.reshape(padded, &[matrices, panels, width, terms]);
        let panels = self.transpose_matrices(cut);
        self.copy(panels, Element::F32, &[0, 1, 2, 3])
    }

    /// The result's last axis is its columns. With scales, the factors are bytes.
    fn layer(&mut self, [a, b, scales]: [Value; 3], windows: Option<[Window; 2]>, shape: &[i64]) -> Value {
        let element = self[if scales == ABSENT { a } else { scales }].element;
        let factors = self.factor_type(self[a].element).expect("callers ask first");
        let is_portable = factors == Element::F32 && (!self.machine.is_gpu || windows.is_some() || scales != ABSENT);
        let [a, b] = [a, b].map(|factor| if factors == Element::I8 { factor } else { self.cast(factor, element) });
        // Tensor Cores' kernels rearrange images with few channels by themselves.
        let a = match windows.is_some() && factors.is_half() && self[a].shape[3] < 32 {
            true => self.prepared(a, factors, |_| true),
            false => self.in_lines(a, factors),
        };
        let b = match self.is_weights(b) {
            true => b,
            false if is_portable && windows.is_some() => {
                let filters = self.reshape(b, &[1, self[b].shape[0], count(&self[b].shape[1..])]);
                self.panels(filters)
            }
            false if is_portable => self.panels(b),
            false if factors == Element::I8 || windows.is_some() => self.in_lines(b, factors),
            false => self
                .prepared(b, factors, |place| place.strides[1..].contains(&1) && place.strides.iter().all(|&x| x >= 0)),
        };
        // Tensor Cores store whole runs of 16 bytes best, and zeros follow weights in memory.
        let (axis, mut padded) = (shape.len() - 1, shape.to_vec());
        if factors != Element::F32 && self.is_weights(b) && (windows.is_some() || self[b].shape[0] == 1) {
            padded[axis] = (shape[axis] + 7) / 8 * 8;
        }
        let stored = if factors == Element::I8 { self.factor_type(element).unwrap_or(element) } else { factors };
        let op = Op::Layer(Layer { windows, columns: padded[axis], activation: None });
        let result = self.add(Node { stored, ..Node::new(op, vec![a, b, scales, ABSENT, ABSENT], element, padded) });
        self.slice(result, axis, [0, shape[axis], 1])
    }

    /// The products of two stacks of matrices, whose other axes are the same, times a scale for each column.
    pub fn product(&mut self, a: Value, b: Value, scales: Value) -> Value {
        if let Some(attention) = self.as_attention(a, b) {
            return attention;
        }
        let (rank, mut shape) = (self.rank(a), self.shape(a));
        let (matrices, [m, k, n]) =
            (count(&shape[..rank - 2]), [shape[rank - 2], shape[rank - 1], self[b].shape[rank - 1]]);
        shape[rank - 1] = n;
        let columns = self.transpose_matrices(b);
        let has_kernel =
            self.factor_type(self[a].element).is_some() && (scales != ABSENT || self[a].element.is_float());
        let is_shared = matches!(&self[b].op, Op::View(map, None) if (0..rank - 2).all(|axis| map.iter().all(|index| !index.uses(axis))));
        let result = if !has_kernel || k == 0 || count(&shape) == 0 || matrices > 65535 && !is_shared {
            let [a, b] = [(a, [matrices, m, 1, k]), (columns, [matrices, 1, n, k])].map(|(factor, sizes)| {
                let factor = self.reshape(factor, &sizes);
                self.broadcast(factor, &[matrices, m, n, k])
            });
            let sums = self.sum_of_products([a, b, scales], &[3], 2);
            self.reshape(sums, &shape)
        } else {
            let [outer, rows] = if is_shared { [1, matrices * m] } else { [matrices, m] };
            let columns = self.reshape(columns, &[matrices, n, k]);
            let (a, b) = (self.reshape(a, &[outer, rows, k]), self.slice(columns, 0, [0, outer, 1]));
            self.layer([a, b, scales], None, &shape)
        };
        self.meanings.insert(result, Meaning::Product(a, b));
        result
    }

    /// What a layer does, as a plain reduction.
    fn sum_of_products(&mut self, [a, b, scales]: [Value; 3], axes: &[usize], column_axis: usize) -> Value {
        let element = self[if scales == ABSENT { a } else { scales }].element;
        let factors = [a, b].map(|factor| self.cast(factor, element));
        let products = self.map(Multiply, &factors);
        let sums = self.reduce(Add, products, axes);
        if scales == ABSENT {
            return sums;
        }
        let scales = self.along(scales, column_axis, &self.shape(sums));
        self.map(Multiply, &[sums, scales])
    }

    /// A cross-correlation. The axes of all three are images or filters, then channels, then those of the windows.
    pub fn convolve(&mut self, [x, filters, scales]: [Value; 3], windows: &[Window]) -> Value {
        let (sizes, taps) = (self.shape(x), self.shape(filters));
        let places: Vec<_> = windows.iter().map(|window| window.output).collect();
        let shape = [&[sizes[0], taps[0]], &places[..]].concat();
        let factors =
            self.factor_type(self[x].element).filter(|_| sizes[1] == taps[1] && count(&sizes) * count(&shape) > 0);
        match (windows, factors) {
            (&[across], Some(_)) => {
                let [x, filters] =
                    [(x, sizes), (filters, taps)].map(|(of, s)| self.reshape(of, &[s[0], s[1], 1, s[2]]));
                let down = Window { taps: 1, stride: 1, dilation: 1, padding: [0; 2], output: 1 };
                let result = self.convolve([x, filters, scales], &[down, across]);
                self.reshape(result, &shape)
            }
            (&[down, across], Some(factors)) => {
                let [pixels, filters] = [x, filters].map(|of| self.transpose(of, &[0, 2, 3, 1]));
                let is_copyable = |window: &Window| {
                    window.stride <= 8
                        && window.padding[0].max(window.padding[1]).max(window.taps * window.dilation) < 64
                };
                let shape = [sizes[0], down.output, across.output, taps[0]];
                let result = if factors == Element::F32 || windows.iter().all(is_copyable) {
                    self.layer([pixels, filters, scales], Some([down, across]), &shape)
                } else {
                    let (seen, terms) = (self.windows(x, windows, Number(0)), count(&taps[1..]));
                    let rows = self.transpose(seen, &[0, 2, 3, 4, 5, 1]);
                    let a = self.reshape(rows, &[1, count(&shape[..3]), terms]);
                    let b = self.reshape(filters, &[1, taps[0], terms]);
                    self.layer([a, b, scales], None, &shape)
                };
                self.transpose(result, &[0, 3, 1, 2])
            }
            _ => {
                // The axes are images, filters, the windows' places, a group's channels, and the windows' taps.
                let (seen, whole, first) =
                    (self.windows(x, windows, Number(0)), [&shape, &taps[1..]].concat(), shape.len());
                let all = Index::variables(&whole);
                let group = all[1].quotient((taps[0] * taps[1] / sizes[1].max(1)).max(1));
                let leading = [all[0].clone(), group * taps[1] + all[first].clone()];
                let a = self.view(seen, &whole, [&leading, &all[2..first], &all[first + 1..]].concat());
                let b = self.view(filters, &whole, [&all[1..2], &all[first..]].concat());
                let sums = self.sum_of_products([a, b, scales], &Vec::from_iter(first..whole.len()), 1);
                self.reshape(sums, &shape)
            }
        }
    }
}
