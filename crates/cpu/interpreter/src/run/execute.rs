//! The loop that executes instructions.

use std::sync::atomic::{Ordering, fence};

use warpline_ir::{BarrierOp, Op, Order, Scope, Space, Type};
use warpline_machine::collective::{each_lane, lanes_where};
use warpline_machine::{Fault, lanes};

use super::patience::Verdict;
use super::strands::{Strand, Wait};
use super::{Turn, access};
use crate::code::{Instruction, Operands, Pc};
use crate::registers::{File, Register, Registers};
use crate::{Observer, Reliance, Site, Stacks};

/// Why a strand stopped. Its `pc` is where it goes on.
enum Stop {
    /// Another strand may be earlier now.
    Reschedule,
    /// The warp's turn is over.
    Yield,
    Park(Wait),
    Call,
    Return(Operands),
    Exit,
}

impl<O: Observer> Turn<'_, O> {
    /// Runs the warp until none of its strands can go on, or its time is up.
    #[inline(always)]
    pub fn run(&mut self, file: &mut File) -> Result<(), Fault> {
        let held = self.block.barriers.held(self.index);
        self.strands.wake(|wait, strand| wait == Wait::NextTurn || wait == Wait::Barrier && strand.lanes & held == 0);
        while let Some(mut strand) = self.strands.pop() {
            self.block.round.ran = true;
            if strand.lanes == self.live() {
                self.patience.converged();
            }
            match self.execute(&mut strand, file)? {
                Stop::Reschedule => self.strands.push(strand),
                Stop::Yield => {
                    self.strands.push(strand);
                    break;
                }
                Stop::Park(wait) => {
                    self.strands.park(wait, strand);
                    self.settle(file);
                }
                Stop::Call => self.call(strand, file)?,
                Stop::Return(values) if !strand.calls.is_empty() => self.return_to_caller(strand, values, file),
                Stop::Return(_) | Stop::Exit => {
                    self.observer.exited(self.index, strand.lanes);
                    self.block.barriers.exit(self.index, strand.lanes);
                    self.block.round.progressed = true;
                    self.settle(file);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub fn live(&self) -> u32 {
        self.block.barriers.live(self.index)
    }

    #[inline(always)]
    pub fn window<'a>(&self, file: &'a mut File, strand: &Strand) -> Registers<'a>
    where
        Self: 'a,
    {
        file.window(strand.call().registers, &self.code.constants, strand.lanes, self.live())
    }

    /// Where the strand is, if there is an observer to tell.
    #[inline(always)]
    pub fn site(&self, pc: Pc, lanes: u32) -> Option<Site> {
        if O::PRESENT { self.code.site(pc, self.index, lanes) } else { None }
    }

    #[inline(always)]
    pub fn stacks(&self, strand: &Strand) -> Stacks {
        let (region, call) = (self.block.launch.region(Space::Local, self.index), strand.call());
        let frame = [call.frame, call.frame + self.code.functions[call.function].frame.bytes];
        Stacks { first: region.origin(0), stride: region.bytes as u32, frame }
    }

    /// Whether any register of the warp is in doubt.
    #[inline(always)]
    pub fn has_doubts(&self) -> bool {
        O::PRESENT && self.doubts.any()
    }

    /// Tells the observer if a register that matters is in doubt, which it then no longer is.
    #[inline(always)]
    pub fn rely_on(&mut self, strand: &Strand, register: Register, reliance: Reliance) {
        if self.has_doubts()
            && let doubt = self.doubts.get(strand, register)
            && doubt.lanes != 0
        {
            self.observer.relied(self.index, doubt, reliance);
            self.doubts.set(strand, register, Default::default());
        }
    }

    fn overrun(&mut self) {
        self.block.round.overran = true;
        self.block.round.worked |= self.patience.has_worked();
    }

    /// Wakes the strands whose wait has been ended by lanes that just arrived or exited.
    #[inline(always)]
    fn settle(&mut self, file: &mut File) {
        if O::PRESENT {
            each_lane(self.block.barriers.take_completed()).for_each(|id| self.observer.released(id as u32));
        }
        let (held, live) = (self.block.barriers.held(self.index), self.live());
        self.strands.wake(|wait, strand| match wait {
            Wait::Barrier => strand.lanes & held == 0,
            Wait::WholeWarp => strand.lanes == live,
            Wait::NextTurn | Wait::Members => false,
        });
        if self.strands.parked.iter().any(|(wait, _)| *wait == Wait::Members) {
            self.complete_warp_operations(file);
        }
    }

    #[inline(always)]
    fn execute(&mut self, strand: &mut Strand, file: &mut File) -> Result<Stop, Fault> {
        let (instructions, level) = (&self.code.instructions[..], self.level);
        let (lanes, horizon) = (strand.lanes, self.strands.horizon(strand));
        let registers = &mut self.window(file, strand);
        let mut pc = strand.pc;
        let stop = loop {
            if let Some(site) = self.site(pc, lanes) {
                self.observer.instruction(site)?;
            }
            let instruction = &instructions[pc as usize];
            if let Instruction::Arithmetic(handler, operands) = instruction {
                if self.has_doubts() {
                    self.doubts.compute(self.site(pc, lanes).map(|site| site.op), operands, strand, registers);
                }
                handler(registers, operands, level);
                pc += 1;
                continue;
            }
            match *instruction {
                Instruction::Arithmetic(..) => unreachable!("the commonest instruction is tested for first"),
                Instruction::Operation(op, ty, operands) => {
                    strand.pc = pc;
                    if let Some(stop) = self.operation(op, ty, operands, strand, registers)? {
                        return Ok(stop);
                    }
                    pc += 1;
                }
                Instruction::BarrierCount(result) => {
                    registers.set_narrow(result, [self.block.barriers.count(self.index); 32]);
                    pc += 1;
                }
                Instruction::Jump(target) => pc = target,
                Instruction::Branch(condition, [taken, other]) => {
                    self.rely_on(strand, condition, Reliance::Branch);
                    let taking = lanes & lanes_where(registers.narrow(condition), |condition| condition != 0);
                    self.observer.branched(lanes, taking);
                    pc = if taking != 0 { taken } else { other };
                    if taking != 0 && taking != lanes {
                        let rest = Strand { pc: other, ..strand.split(!taking) };
                        if self.block.shuffle::<O>().is_some_and(|shuffle| shuffle.delays_lanes()) {
                            if taken < other {
                                self.strands.push(rest);
                                break Stop::Park(Wait::NextTurn);
                            }
                            self.strands.park(Wait::NextTurn, rest);
                        } else {
                            self.strands.push(rest);
                        }
                        break Stop::Reschedule;
                    }
                }
                Instruction::Repeat(start) => {
                    pc = start;
                    match self.patience.repeat() {
                        Verdict::Continue => continue,
                        Verdict::Polling => self.block.round.polled = true,
                        Verdict::StrandOverran => self.overrun(),
                        Verdict::WarpOverran => {
                            self.overrun();
                            break Stop::Yield;
                        }
                    }
                    break Stop::Park(Wait::NextTurn);
                }
                Instruction::Return(values) => break Stop::Return(values),
                Instruction::Exit => break Stop::Exit,
                Instruction::Trap(trap) => return Err(trap.into()),
            }
            if pc >= horizon {
                break Stop::Reschedule;
            }
        };
        strand.pc = pc;
        Ok(stop)
    }

    #[inline(always)]
    fn operation(
        &mut self,
        op: Op,
        ty: Type,
        operands: Operands,
        strand: &mut Strand,
        registers: &mut Registers,
    ) -> Result<Option<Stop>, Fault> {
        let (args, results) = self.code.registers(operands);
        if self.has_doubts()
            && !matches!(op, Op::Load(_) | Op::Atomic(..) | Op::Warp(_) | Op::Call(_) | Op::CallIndirect)
        {
            let doubt = if op.is_pure() { self.doubts.of_all(strand, args) } else { Default::default() };
            results.iter().for_each(|&result| self.doubts.set(strand, result, doubt));
        }
        let (launch, lanes) = (&self.block.launch, strand.lanes);
        match op {
            Op::Special(special) => launch.special(special, self.index, registers, results[0])?,
            Op::Frame(offset) => registers.set_narrow(results[0], [strand.call().frame + offset; 32]),
            Op::ToGeneric(space) => {
                let addresses = access::host_addresses(launch.region(space, self.index), registers.narrow(args[0]), 0);
                registers.set_wide(results[0], addresses);
            }
            Op::FromGeneric(space) | Op::InSpace(space) => {
                let (region, addresses) = (launch.region(space, self.index), registers.wide(args[0]));
                let offsets = lanes!(|lane| addresses[lane].wrapping_sub(region.origin(lane)));
                let result = |offset| if ty == Type::I1 { u32::from(offset < region.bytes) } else { offset as u32 };
                registers.set_narrow(results[0], lanes!(|lane| result(offsets[lane])));
            }
            Op::Load(_) | Op::Store(_) | Op::Atomic(..) => {
                self.access(op, ty, args, results, strand, registers)?;
                if self.block.shuffle::<O>().is_some_and(|shuffle| shuffle.interrupts_warp()) {
                    strand.pc += 1;
                    return Ok(Some(Stop::Yield));
                }
            }
            Op::Fence(order, scope) => {
                self.site(strand.pc, lanes).inspect(|&site| self.observer.fence(site));
                // One host thread runs a whole cluster, so narrower scopes need nothing.
                let is_total = order == Order::Sequential && scope >= Scope::Device;
                if is_total { fence(Ordering::SeqCst) } else { fence(Ordering::AcqRel) }
            }
            Op::Barrier(op) => {
                let first = lanes.trailing_zeros() as usize;
                let barrier = [registers.narrow(args[0])[first], registers.narrow(args[1])[first]];
                let votes = if op == BarrierOp::Count { lanes_where(registers.narrow(args[2]), |x| x != 0) } else { 0 };
                self.site(strand.pc, lanes).inspect(|&site| self.observer.arrived(site, barrier[0], barrier[1]));
                self.block.barriers.arrive(op, barrier, self.index, lanes, votes)?;
                strand.pc += 1;
                return Ok(Some(Stop::Park(Wait::Barrier)));
            }
            Op::Yield => {
                strand.pc += 1;
                return Ok(Some(Stop::Yield));
            }
            Op::Warp(op) => {
                if !self.warp_operation(op, ty, args, results, strand, registers) {
                    return Ok(Some(Stop::Park(Wait::Members)));
                }
            }
            Op::ActiveMask => registers.set_narrow(results[0], [lanes; 32]),
            Op::Call(_) | Op::CallIndirect => return Ok(Some(Stop::Call)),
            Op::Native(routine) if self.code.routines[routine].collective && lanes != self.live() => {
                return Ok(Some(Stop::Park(Wait::WholeWarp)));
            }
            Op::Native(routine) => self.native(routine, args, results, strand, registers)?,
            _ => unreachable!("a valid arithmetic operation has a handler"),
        }
        Ok(None)
    }
}
