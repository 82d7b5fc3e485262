//! What the fuzz targets and the property tests call. Internal to Warpline.

use bytes::Bytes;
use warpline_support::Target;

use crate::engine::specialise;
use crate::graph::{Machine, Op};
use crate::onnx::Files;
use crate::{Options, Plan, Precision, Result, generate, schedule};

/// Takes a plan as far towards running as it can go without a device, for the CPU and for a GPU.
fn compile(plan: &Plan) -> Result {
    for is_gpu in [false, true] {
        let machine =
            Machine { half: plan.precision.half().filter(|_| is_gpu), has_tensor_cores: is_gpu, is_gpu, panel: 64 };
        let shapes: Vec<_> = plan.inputs.iter().map(|port| (port.shapes[1].clone(), None)).collect();
        let (mut graph, mut outputs) = specialise(plan, machine, &shapes)?;
        outputs.retain(|&output| graph[output].count() > 0);
        let outputs: Vec<_> = outputs.into_iter().map(|output| graph.output(output, &[])).collect();
        graph.fuse_epilogues(&outputs);
        let is_stored = schedule::choose_stored(&graph, &outputs);
        for value in (0..is_stored.len()).filter(|&value| is_stored[value]) {
            if !matches!(graph[value].op, Op::Input(_) | Op::Constant(_) | Op::Layer(_) | Op::Attention { .. }) {
                let target = Target { is_gpu, architecture: 90, ..Target::default() };
                generate::generate(&schedule::chain(&graph, &is_stored, value).0, target);
            }
        }
    }
    Ok(())
}

/// Builds an ONNX model, and reads its plan back.
pub fn model(bytes: &[u8], precision: Precision) -> Result {
    let options = Options { precision, ..Options::default() };
    let plan = Plan::untuned(Bytes::copy_from_slice(bytes), Files::default(), &options, &mut |_| {})?;
    compile(&Plan::from_bytes(plan.to_bytes()).expect("a plan reads back"))
}

/// Reads what follows a plan's header, so that no checksum is in the way.
pub fn plan_contents(bytes: &[u8]) -> Result {
    compile(&Plan::from_contents(Bytes::copy_from_slice(bytes))?)
}
