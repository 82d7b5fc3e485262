//! Writes the code for a node's elements at a position.

use rustc_hash::FxHashMap;

use super::text::{Register, Text, guarded};
use super::{ACROSS, FIRST_OPERAND, LANE, Obstacle, STATUS};
use crate::Element;
use crate::element::Number;
use crate::graph::{Atom, Index, Node, Op, Value, gcd};

/// A register for each element that a thread takes at once, or one for them all.
pub type Lanes = Vec<Register>;

/// What is in registers already. A loop's body must not leave its own behind.
#[derive(Clone, Default)]
pub struct Known {
    indices: FxHashMap<Index, Register>,
    elements: FxHashMap<(Value, Vec<Index>, Option<Register>), Lanes>,
}

pub struct Writer<'a> {
    pub text: Text,
    pub nodes: &'a [Node],
    pub known: Known,
    /// The results of the reductions, for the thread's row.
    pub statistics: FxHashMap<Value, Lanes>,
    /// How many consecutive elements a thread takes.
    pub lanes: i64,
    /// The register of each variable but the lane.
    pub variables: Vec<Option<Register>>,
    /// What divides every divisor of the variable that neighbouring threads differ in.
    pub divisors: i64,
}

impl Writer<'_> {
    /// A new variable, which is in a register.
    pub fn variable(&mut self, register: Register, size: i64) -> Index {
        self.variables.push(Some(register));
        Index::variable(self.variables.len() - 1, size)
    }

    /// It does not use the lane.
    pub fn index(&mut self, index: &Index) -> Register {
        if let Some(&known) = self.known.indices.get(index) {
            return known;
        }
        let mut sum = (index.constant != 0 || index.terms.is_empty()).then(|| self.text.size(index.constant));
        for (atom, factor) in &index.terms {
            let mut term = match atom {
                Atom::Variable { number, .. } => {
                    self.variables[*number].expect("variables are set before they are used")
                }
                Atom::Quotient(dividend, divisor) if *factor == 1 && index.size() == 1 + dividend.size() => {
                    self.divisors = if dividend.uses(ACROSS) { gcd(self.divisors, *divisor) } else { self.divisors };
                    let dividend = self.index(dividend);
                    self.text.quotient(dividend, *divisor)
                }
                _ => self.index(&Index { terms: vec![(atom.clone(), 1)], constant: 0 }),
            };
            if *factor != 1 {
                let factor = self.text.size(*factor);
                term = emit!(self.text, "s32" => "mul.lo.s32", "{term}, {factor}");
            }
            sum = Some(sum.map_or(term, |sum| emit!(self.text, "s32" => "add.s32", "{sum}, {term}")));
        }
        let sum = sum.expect("it has a term or a constant");
        self.known.indices.insert(index.clone(), sum);
        sum
    }

    /// An index for each lane, or one if they are the same.
    fn by_lane(&self, index: &Index) -> Vec<Index> {
        let in_lane = |lane| {
            index.replaced(&|number, size| {
                if number == LANE { Index::from(lane) } else { Index::variable(number, size) }
            })
        };
        if index.uses(LANE) { (0..self.lanes).map(in_lane).collect() } else { vec![index.clone()] }
    }

    /// The addresses of a node's elements in the memory that a parameter points to, and how many are at each.
    pub fn addresses(&mut self, parameter: usize, node: &Node, position: &[Index]) -> (Vec<Register>, usize) {
        let place = Index::address(position, &node.strides());
        let first = place.clone() + Index::variable(LANE, self.lanes) * -1;
        let is_aligned = first.terms.iter().map(|term| term.1).chain([first.constant]).all(|x| x % self.lanes == 0);
        let (places, together) =
            if is_aligned && !first.uses(LANE) { (vec![first], self.lanes) } else { (self.by_lane(&place), 1) };
        let (start, bytes) = (self.text.parameter("u64", parameter), node.stored.bytes());
        let address = |place| {
            let place = self.index(place);
            emit!(self.text, "u64" => "mad.wide.s32", "{place}, {bytes}, {start}")
        };
        (places.iter().map(address).collect(), together as usize)
    }

    /// Whether an index is from 0 to below a size, and a guard holds.
    fn within(&mut self, index: &Index, size: i64, guard: Option<Register>) -> Result<Register, Obstacle> {
        if index.uses(LANE) {
            return Err(Obstacle::Lanes);
        }
        let (index, size) = (self.index(index), self.text.size(size));
        Ok(match guard {
            Some(guard) => emit!(self.text, "pred" => "setp.lt.and.u32", "{index}, {size}, {guard}"),
            None => emit!(self.text, "pred" => "setp.lt.u32", "{index}, {size}"),
        })
    }

    /// A function of each lane's operands.
    pub fn each(&mut self, operands: &[Lanes], function: impl Fn(&mut Text, &[Register]) -> Register) -> Lanes {
        let of_lane = |lane: usize| operands.iter().map(|lanes| lanes[lane % lanes.len()]).collect::<Vec<_>>();
        (0..operands.iter().map(Vec::len).max().unwrap_or(0))
            .map(|lane| function(&mut self.text, &of_lane(lane)))
            .collect()
    }

    pub fn choose(&mut self, choice: Register, options: [Lanes; 2], element: Element) -> Lanes {
        self.each(&options, |text, both| text.select(choice, [both[0], both[1]], element))
    }

    /// A variable for an index that a model has computed. One out of range is 0, and the node goes to the status.
    fn chosen(&mut self, node: Value, index: Register, size: i64, guard: Option<Register>) -> Index {
        let text = &mut self.text;
        let (limit, is_negative) =
            (text.number(Number(size), Element::I64), emit!(text, "pred" => "setp.lt.s64", "{index}, 0"));
        let from_end = emit!(text, "s64" => "add.s64", "{index}, {limit}");
        let index = text.select(is_negative, [from_end, index], Element::I64);
        let is_outside = emit!(text, "pred" => "setp.ge.u64", "{index}, {limit}");
        let is_fault = guard.map_or(is_outside, |guard| emit!(text, "pred" => "and.pred", "{is_outside}, {guard}"));
        let (status, code) = (text.parameter("u64", STATUS), text.size(node as i64 + 1));
        emit!(text, "{}st.global.u32 [{status}], {code};", guarded(Some(is_fault)));
        let narrow = emit!(text, "u32" => "cvt.u32.u64", "{index}");
        let index = emit!(text, "u32" => "selp.u32", "0, {narrow}, {is_outside}");
        self.variable(index, size)
    }

    /// Where the guard is false, the position may be outside the node, and the elements are of no use.
    pub fn elements(&mut self, value: Value, position: &[Index], guard: Option<Register>) -> Result<Lanes, Obstacle> {
        let (nodes, key) = (self.nodes, (value, position.to_vec(), guard));
        if let Some(known) = self.known.elements.get(&key) {
            return Ok(known.clone());
        }
        let Node { op, inputs, element, .. } = &nodes[value];
        let lanes = match op {
            Op::Input(operand) => {
                let stored = nodes[value].stored;
                let (addresses, together) = self.addresses(FIRST_OPERAND + operand, &nodes[value], position);
                let loaded: Lanes =
                    addresses.iter().flat_map(|&at| self.text.load(at, stored, together, guard)).collect();
                let is_widened = stored.is_float() != element.is_float();
                self.each(&[loaded], |text, x| if is_widened { text.cast(x[0], stored, *element) } else { x[0] })
            }
            Op::Splat(number) => vec![self.text.number(*number, *element)],
            Op::Position(index) => {
                let narrow = self.by_lane(&index.at(position)).iter().map(|index| self.index(index)).collect();
                self.each(&[narrow], |text, x| text.cast(x[0], Element::I32, Element::I64))
            }
            Op::View(map, fill) => {
                let (inner, mut inside) = (map.iter().map(|index| index.at(position)).collect::<Vec<_>>(), guard);
                for (index, &size) in inner.iter().zip(&nodes[inputs[0]].shape).filter(|_| fill.is_some()) {
                    if !index.bounds().iter().all(|end| (0..size).contains(end)) {
                        inside = Some(self.within(index, size, inside)?);
                    }
                }
                let lanes = self.elements(inputs[0], &inner, inside)?;
                match fill.zip(inside) {
                    Some((fill, inside)) => {
                        let fill = vec![self.text.number(fill, *element)];
                        self.choose(inside, [lanes, fill], *element)
                    }
                    None => lanes,
                }
            }
            Op::Take(map) => {
                let (mut inner, mut indices) = (Vec::new(), inputs[1..].iter());
                for (index, &size) in map.iter().zip(&nodes[inputs[0]].shape) {
                    inner.push(match (index, index.is_none().then(|| indices.next()).flatten()) {
                        (_, Some(&indices)) => match self.elements(indices, position, guard)?[..] {
                            [index] => self.chosen(value, index, size, guard),
                            _ => return Err(Obstacle::Lanes),
                        },
                        (index, None) => index.as_ref().expect("each axis has an index or an input").at(position),
                    });
                }
                self.elements(inputs[0], &inner, guard)?
            }
            Op::Join(axis) => {
                let (mut inner, mut result) = (position.to_vec(), None);
                for &part in inputs {
                    let size = nodes[part].shape[*axis];
                    let inside = self.within(&inner[*axis], size, guard)?;
                    let lanes = self.elements(part, &inner, Some(inside))?;
                    result =
                        Some(result.map_or(lanes.clone(), |earlier| self.choose(inside, [lanes, earlier], *element)));
                    inner[*axis] = inner[*axis].clone() + -size;
                }
                result.expect("there are parts")
            }
            Op::Map(function) => {
                let operands: Result<Vec<_>, _> =
                    inputs.iter().map(|&input| self.elements(input, position, guard)).collect();
                let of = nodes[inputs[inputs.len() - 1]].element;
                self.each(&operands?, |text, operands| text.apply(*function, operands, of, *element))
            }
            Op::Copy => self.elements(inputs[0], position, guard)?,
            Op::Reduce(_) => self.statistics[&value].clone(),
            Op::Constant(_) | Op::Layer(_) | Op::Attention { .. } => unreachable!("those are stored"),
        };
        self.known.elements.insert(key, lanes.clone());
        Ok(lanes)
    }
}
