//! Turns a chain of functions, views and reductions into PTX, with no compiler.
//!
//! The axes that a chain reduces are its *columns*, and the others are its *rows*. A *team* of threads takes each row:
//! it makes a pass over the columns for each reduction, and one for the result. Without reductions, a team is one thread.
//!
//! On a GPU a thread takes several consecutive elements, its *lanes*, to move 16 bytes at a time, and a short row stays
//! in registers. On the CPU a thread takes one, and a block only as many as lie evenly, so that the JIT needs no gathers.

#[macro_use]
mod text;
mod elements;

use elements::{Known, Lanes, Writer};
use text::{Register, Text, held};
use warpline_support::{Shape, Target};

use crate::graph::{Function, Index, Node, Op, Value, gcd};
use crate::schedule::Chain;
use crate::tensor::count;

/// The parameters that are addresses: of the result, of a word for the number of a node that fails plus 1, and of the
/// operands.
pub const RESULT: usize = 0;
pub const STATUS: usize = 1;
pub const FIRST_OPERAND: usize = 2;

/// The variables for a thread's lanes, and for what neighbouring threads differ in.
const LANE: usize = 0;
const ACROSS: usize = 1;

/// The most columns that a thread takes without a loop, alone and in a team.
const UNROLLED: [i64; 2] = [16, 4];
/// With fewer threads than this, a GPU is waiting rather than working.
const BUSY: i64 = 1 << 15;

pub struct Generated {
    pub text: String,
    /// Those that are addresses are left for each launch.
    pub parameters: Vec<u64>,
    pub shape: Shape,
}

/// Why a layout does not suit a chain.
#[derive(Debug)]
enum Obstacle {
    /// A condition or an index differs between lanes.
    Lanes,
}

/// Some of the axes, from the outermost in memory.
struct Axes {
    numbers: Vec<usize>,
    sizes: Vec<i64>,
    count: i64,
}

impl Axes {
    fn new(node: &Node, wanted: impl Fn(usize) -> bool) -> Self {
        let numbers: Vec<_> = node.order.iter().copied().filter(|&axis| node.shape[axis] > 1 && wanted(axis)).collect();
        let sizes: Vec<_> = numbers.iter().map(|&axis| node.shape[axis]).collect();
        Self { numbers, count: count(&sizes), sizes }
    }

    /// Sets these axes of a position, given its number among them.
    fn set(&self, mut position: Vec<Index>, flat: &Index) -> Vec<Index> {
        self.numbers.iter().zip(flat.position(&self.sizes)).for_each(|(&axis, index)| position[axis] = index);
        position
    }
}

struct Layout<'a> {
    nodes: &'a [Node],
    target: Target,
    rows: Axes,
    columns: Axes,
    team: i64,
    /// Lanes are columns in a team, and otherwise rows.
    lanes: i64,
    /// Without teams, a block stays within a run of so many rows.
    run: i64,
}

/// A thread's share of the columns: a position, and whether that is its own.
type Share = (Vec<Index>, Option<Register>);

impl<'a> Layout<'a> {
    fn new(nodes: &'a [Node], target: Target, may_have_lanes: bool) -> Self {
        let result = &nodes[nodes.len() - 1];
        let reduction = nodes.iter().find(|node| matches!(node.op, Op::Reduce(_))).unwrap_or(result);
        let full = if matches!(reduction.op, Op::Reduce(_)) { &nodes[reduction.inputs[0]] } else { result };
        let is_column = |axis: usize| full.shape[axis] != reduction.shape[axis];
        let (rows, columns) = (Axes::new(result, |axis| !is_column(axis)), Axes::new(full, is_column));
        let lies_in_rows = Axes::new(full, |_| true).numbers.last().is_some_and(|&axis| is_column(axis));
        let has_teams =
            columns.count > UNROLLED[0] && (lies_in_rows || rows.count < if target.is_gpu { BUSY / 4 } else { 8 });

        let stored = nodes.iter().filter(|node| matches!(node.op, Op::Input(_))).chain([result]);
        let narrowest = stored.map(|node| node.stored.bytes().max(2)).min().unwrap_or(16) as i64;
        let (along, threads) = if has_teams { (&columns, 32) } else { (&rows, BUSY) };
        let mut lanes = gcd(along.sizes.last().copied().unwrap_or(1), 16 / narrowest);
        while lanes > 1
            && (!target.is_gpu || !may_have_lanes || along.count / lanes < threads || has_teams && !lies_in_rows)
        {
            lanes /= 2;
        }
        let warps = ((columns.count / lanes) as u64).div_ceil(32) as i64;
        let team = match (has_teams, target.is_gpu) {
            (false, _) => 1,
            (true, false) => 32,
            (true, true) if rows.count * 32 < BUSY => 32 * warps.min(32),
            (true, true) => 32 * ((warps + UNROLLED[1] - 1) / UNROLLED[1]).min(32),
        };
        Self { nodes, target, run: rows.count, rows, columns, team, lanes }
    }

    /// The lanes of the rows and of the columns.
    fn lanes(&self) -> [i64; 2] {
        if self.team > 1 { [1, self.lanes] } else { [self.lanes, 1] }
    }

    /// Finds the thread's row, or ends the thread. Returns the row's number, and the size of the launch.
    fn row(&self, writer: &mut Writer<'_>) -> (Index, Shape) {
        let (lanes, text) = (self.lanes()[0], &mut writer.text);
        let (each, runs) = (self.run / lanes, self.rows.count / self.run);
        let together = match self.team {
            1 if self.target.is_gpu => 128,
            // A few sizes, since the JIT compiles a kernel for each.
            1 => [16, 64, 256].into_iter().find(|&threads| threads >= each).unwrap_or(256),
            32 if self.target.is_gpu => 4,
            _ => 1,
        };
        let (blocks, axis) = ((each + together - 1) / together, if self.team > 1 { 'y' } else { 'x' });
        let (block, thread) =
            (emit!(text, "u32" => "mov.u32", "%ctaid.x"), emit!(text, "u32" => "mov.u32", "%tid.{axis}"));
        let block = writer.variable(block, blocks * runs);
        let run = if runs > 1 { block.quotient(blocks) } else { Index::default() };
        let first = writer.index(&(block + run.clone() * -blocks));
        let row = emit!(writer.text, "u32" => "mad.lo.u32", "{first}, {together}, {thread}");
        let end = writer.text.size(each);
        let is_past = emit!(writer.text, "pred" => "setp.ge.u32", "{row}, {end}");
        emit!(writer.text, "@{is_past} bra END;");
        writer.variables[ACROSS] = Some(row);
        let block = if self.team > 1 { [self.team, together] } else { [together, 1] };
        let flat = run * self.run + Index::variable(ACROSS, each) * lanes + Index::variable(LANE, lanes);
        (flat, Shape::blocks([(blocks * runs) as u64, 1, 1], block.map(|size| size as u32)))
    }

    fn at_column(&self, row: &[Index], column: Index) -> Vec<Index> {
        let lanes = self.lanes()[1];
        self.columns.set(row.to_vec(), &(column * lanes + Index::variable(LANE, lanes)))
    }

    /// All the thread's shares, if they are few.
    fn shares(&self, writer: &mut Writer<'_>, row: &[Index]) -> Option<Vec<Share>> {
        let steps = self.columns.count / self.lanes()[1];
        let turns = (steps + self.team - 1) / self.team;
        if self.team == 1 {
            return (turns <= UNROLLED[0])
                .then(|| (0..turns).map(|at| (self.at_column(row, at.into()), None)).collect());
        }
        let share = |turn| {
            let text = &mut writer.text;
            let (thread, team) =
                (emit!(text, "u32" => "mov.u32", "%tid.x"), emit!(text, "u32" => "mov.u32", "%ntid.x"));
            let (step, last) = (emit!(text, "u32" => "mad.lo.u32", "{team}, {turn}, {thread}"), text.size(steps - 1));
            let is_own = emit!(text, "pred" => "setp.le.u32", "{step}, {last}");
            let step = emit!(text, "u32" => "min.u32", "{step}, {last}");
            (self.at_column(row, writer.variable(step, steps)), Some(is_own))
        };
        (self.target.is_gpu && turns <= UNROLLED[1]).then(|| (0..turns).map(share).collect())
    }

    /// Writes a pass over the thread's shares of its row.
    fn pass(
        &self,
        writer: &mut Writer<'a>,
        (row, shares): (&[Index], &Option<Vec<Share>>),
        mut body: impl FnMut(&mut Writer<'a>, &Share) -> Result<(), Obstacle>,
    ) -> Result<(), Obstacle> {
        if let Some(shares) = shares {
            return shares.iter().try_for_each(|share| body(writer, share));
        }
        let (steps, team, text) = (self.columns.count / self.lanes()[1], self.team, &mut writer.text);
        let (top, bottom, first) = (text.name("TOP"), text.name("BOTTOM"), if team > 1 { "%tid.x" } else { "0" });
        let (step, end) = (emit!(text, "u32" => "mov.u32", "{first}"), text.size(steps));
        emit!(text, "{top}:");
        let is_done = emit!(text, "pred" => "setp.ge.u32", "{step}, {end}");
        emit!(text, "@{is_done} bra {bottom};");
        let (before, column) = (Known::clone(&writer.known), writer.variable(step, steps));
        body(writer, &(self.at_column(row, column), None))?;
        writer.known = before;
        emit!(writer.text, "add.u32 {step}, {step}, {team}; bra {top};\n{bottom}:");
        Ok(())
    }

    /// Combines a value of each thread of a warp, for them all.
    fn across_warp(text: &mut Text, value: Register, function: Function, node: &Node) -> Register {
        [16, 8, 4, 2, 1].into_iter().fold(value, |value, distance| {
            let shuffle =
                |text: &mut Text, word| emit!(text, "b32" => "shfl.sync.bfly.b32", "{word}, {distance}, 31, -1");
            let other = if node.element.bytes() == 8 {
                let [low, high] = [(); 2].map(|()| text.register("b32"));
                emit!(text, "mov.b64 {{{low}, {high}}}, {value};");
                let [low, high] = [low, high].map(|word| shuffle(text, word));
                emit!(text, "b64" => "mov.b64", "{{{low}, {high}}}")
            } else {
                shuffle(text, value)
            };
            text.apply(function, &[value, other], node.element, node.element)
        })
    }

    /// The same for a team.
    fn across_team(&self, text: &mut Text, value: Register, function: Function, node: &Node) -> Register {
        let value = Self::across_warp(text, value, function, node);
        if self.team == 32 {
            return value;
        }
        let (parts, kind, warps) = (text.name("parts"), held(node.element), text.size(self.team / 32));
        emit!(text, ".shared .align 8 .b64 {parts}[32];");
        let (thread, start) = (emit!(text, "u32" => "mov.u32", "%tid.x"), emit!(text, "u32" => "mov.u32", "{parts}"));
        let (warp, lane) =
            (emit!(text, "u32" => "shr.u32", "{thread}, 5"), emit!(text, "u32" => "and.b32", "{thread}, 31"));
        let [ours, theirs] = [warp, lane].map(|at| emit!(text, "u32" => "mad.lo.u32", "{at}, 8, {start}"));
        let (leads, exists) = (
            emit!(text, "pred" => "setp.eq.u32", "{lane}, 0"),
            emit!(text, "pred" => "setp.lt.u32", "{lane}, {warps}"),
        );
        let part = text.number(function.identity(node.element), node.element);
        emit!(
            text,
            "@{leads} st.shared.{kind} [{ours}], {value}; bar.sync 0; @{exists} ld.shared.{kind} {part}, [{theirs}];"
        );
        Self::across_warp(text, part, function, node)
    }

    fn reduce(
        &self,
        writer: &mut Writer<'a>,
        value: Value,
        row: (&[Index], &Option<Vec<Share>>),
    ) -> Result<Lanes, Obstacle> {
        let node @ &Node { op: Op::Reduce(function), element, .. } = &self.nodes[value] else { unreachable!() };
        let apply = |text: &mut Text, operands: &[Register]| text.apply(function, operands, element, element);
        let totals: Lanes =
            (0..self.lanes()[0]).map(|_| writer.text.number(function.identity(element), element)).collect();
        self.pass(writer, row, |writer, (position, is_own)| {
            let terms = writer.elements(node.inputs[0], position, None)?;
            let mut sums = totals.clone();
            for lane in 0..self.lanes as usize {
                let sum = &mut sums[lane % totals.len()];
                *sum = apply(&mut writer.text, &[*sum, terms[lane % terms.len()]]);
            }
            let (guard, kind) = (text::guarded(*is_own), held(element));
            totals.iter().zip(sums).for_each(|(total, sum)| emit!(writer.text, "{guard}mov.{kind} {total}, {sum};"));
            Ok(())
        })?;
        Ok(if self.team > 1 { vec![self.across_team(&mut writer.text, totals[0], function, node)] } else { totals })
    }

    fn store(&self, writer: &mut Writer<'a>, (position, is_own): &Share) -> Result<(), Obstacle> {
        let (value, node) = (self.nodes.len() - 1, &self.nodes[self.nodes.len() - 1]);
        let lanes = writer.elements(value, position, None)?;
        let (addresses, together) = writer.addresses(RESULT, node, position);
        for (at, address) in addresses.into_iter().enumerate() {
            let values: Lanes = (at * together..(at + 1) * together).map(|lane| lanes[lane % lanes.len()]).collect();
            writer.text.store(address, node.stored, &values, *is_own);
        }
        Ok(())
    }

    /// Returns what divides the divisors of neighbouring threads' rows, too.
    fn write(&self) -> Result<(Generated, i64), Obstacle> {
        let Self { nodes, lanes, target, .. } = *self;
        let (known, statistics, text) = Default::default();
        let mut writer = Writer { text, nodes, known, statistics, lanes, variables: vec![None; 2], divisors: 0 };
        let operands = nodes.iter().filter(|node| matches!(node.op, Op::Input(_))).count();
        writer.text.parameters = vec![0; FIRST_OPERAND + operands];
        if starts_early(target) {
            emit!(writer.text, "griddepcontrol.launch_dependents; griddepcontrol.wait;");
        }
        let (result, (flat, shape)) = (&nodes[nodes.len() - 1], self.row(&mut writer));
        let row = self.rows.set(vec![Index::default(); result.shape.len()], &flat);
        let shares = self.shares(&mut writer, &row);
        for value in (0..nodes.len()).filter(|&value| matches!(nodes[value].op, Op::Reduce(_))) {
            let totals = self.reduce(&mut writer, value, (&row, &shares))?;
            writer.statistics.insert(value, totals);
        }
        if result.count() > self.rows.count {
            self.pass(&mut writer, (&row, &shares), |writer, share| self.store(writer, share))?;
        } else {
            let thread = emit!(writer.text, "u32" => "mov.u32", "%tid.x");
            let leads = (self.team > 1).then(|| emit!(writer.text, "pred" => "setp.eq.u32", "{thread}, 0"));
            self.store(&mut writer, &(row, leads))?;
        }
        let text = writer.text.finish([90, 80].into_iter().find(|&least| target.architecture >= least).unwrap_or(75));
        Ok((Generated { text, parameters: writer.text.parameters, shape }, writer.divisors))
    }
}

/// Whether generated kernels wait by themselves for the kernel before them.
pub fn starts_early(target: Target) -> bool {
    target.is_gpu && target.architecture >= 90
}

pub fn generate(chain: &Chain, target: Target) -> Generated {
    let attempt = |may_have_lanes| {
        let mut layout = Layout::new(&chain.0, target, may_have_lanes);
        loop {
            let (generated, divisors) = layout.write()?;
            let run = gcd(layout.run, divisors);
            if target.is_gpu || layout.team > 1 || run == layout.run || run < 4 {
                return Ok(generated);
            }
            layout.run = run;
        }
    };
    attempt(true).or_else(|Obstacle::Lanes| attempt(false)).expect("one lane suits any chain")
}
