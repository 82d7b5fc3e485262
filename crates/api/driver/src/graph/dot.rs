//! Draws a graph for Graphviz.

use std::fmt::Write;

use warpline_device::graph::{Graph, Work};

use super::nodes::type_of;
use warpline_system::files::path_of;

use crate::prelude::*;

fn draw(text: &mut String, graph: &Graph) -> Result<()> {
    let _ = writeln!(text, "subgraph cluster_{} {{", graph.id().get());
    for id in graph.nodes() {
        let work = graph.node(id)?.work;
        let detail = match &work {
            Work::Operation(Operation::Launch(launch)) => {
                format!("{} <<<{:?}, {:?}>>>", launch.function().name(), launch.config().grid, launch.config().block)
            }
            Work::Operation(Operation::Copy(copy)) => format!("{} bytes", copy.bytes()),
            Work::Operation(Operation::Fill(fill)) => format!("{} bytes", fill.bytes()),
            Work::Allocate(memory) | Work::Free(memory) => {
                format!("{} bytes at {:#x}", memory.size(), memory.address())
            }
            _ => String::new(),
        };
        let kind = format!("{:?}", type_of(&work)).replace("CU_GRAPH_NODE_TYPE_", "");
        let _ = writeln!(text, "n{} [shape=box, label={:?}];", id.get(), format!("{kind}\n{detail}").trim_end());
        for edge in graph.dependencies(id)? {
            let _ = writeln!(text, "n{} -> n{};", edge.node.get(), id.get());
        }
        work.bodies().iter().try_for_each(|body| draw(text, body))?;
    }
    text.push_str("}\n");
    Ok(())
}

/// The flags choose among details of which there are too few here to choose.
pub fn cuGraphDebugDotPrint(graph: Arc<Graph>, path: &CStr, _: u32) -> Result<()> {
    let mut text = "digraph dot {\n".to_owned();
    draw(&mut text, &graph)?;
    std::fs::write(path_of(path), text + "}\n").map_err(|error| {
        warn(format_args!("{}: {error}", path_of(path).display()));
        Error::OperatingSystem
    })
}
