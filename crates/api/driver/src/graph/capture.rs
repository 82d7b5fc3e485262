//! Capturing streams into graphs.

use std::collections::BTreeMap;

use warpline_device::graph::{CaptureMode, Graph, exchange_capture_mode};
use warpline_system::sync::Mutex;

use super::{edge_data, edges, publish_node};
use crate::prelude::*;

const MODES: [(CUstreamCaptureMode, CaptureMode); 3] = [
    (CU_STREAM_CAPTURE_MODE_GLOBAL, CaptureMode::Global),
    (CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, CaptureMode::ThreadLocal),
    (CU_STREAM_CAPTURE_MODE_RELAXED, CaptureMode::Relaxed),
];

/// The arrays that the last query about a stream returned.
type Answer = (Vec<CUgraphNode>, Vec<CUgraphEdgeData>);

/// By capture, then stream.
static ANSWERS: Mutex<BTreeMap<Id, BTreeMap<Id, Answer>>> = Mutex::new(BTreeMap::new());
/// The captures into a graph of the application's, which keeps it even if the capture fails.
static BORROWING: Mutex<Vec<Id>> = Mutex::new(Vec::new());

fn mode(mode: CUstreamCaptureMode) -> Result<CaptureMode> {
    MODES.iter().find(|known| known.0 == mode).map(|known| known.1).ok_or(Error::InvalidValue)
}

pub fn cuThreadExchangeStreamCaptureMode(exchanged: &mut CUstreamCaptureMode) -> Result<()> {
    let old = exchange_capture_mode(mode(*exchanged)?);
    *exchanged = MODES.iter().find(|known| known.1 == old).ok_or(Error::Internal)?.0;
    Ok(())
}

pub fn cuStreamBeginCapture(stream: Arc<Stream>) -> Result<()> {
    cuStreamBeginCapture_v2(stream, CU_STREAM_CAPTURE_MODE_GLOBAL)
}

pub fn cuStreamBeginCapture_v2(stream: Arc<Stream>, wanted: CUstreamCaptureMode) -> Result<()> {
    stream.begin_capture(Graph::new(), Vec::new(), mode(wanted)?)
}

pub unsafe fn cuStreamBeginCaptureToGraph(
    stream: Arc<Stream>,
    graph: Arc<Graph>,
    before: *const CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    wanted: CUstreamCaptureMode,
) -> Result<()> {
    // SAFETY: the application's arrays have that length.
    stream.begin_capture(graph, unsafe { edges(before, data, count) }?, mode(wanted)?)?;
    BORROWING.lock().extend(stream.capture_state()?.map(|(capture, _)| capture.id()));
    Ok(())
}

pub fn cuStreamEndCapture(stream: Arc<Stream>, out: Option<Out<CUgraph>>) -> Result<()> {
    let capture = stream.capture_state().ok().flatten().map(|(capture, _)| capture);
    let outcome = stream.end_capture().map(|graph| graph.publish());
    if let Some(capture) = capture.filter(|capture| capture.has_ended()) {
        ANSWERS.lock().remove(&capture.id());
        let borrowed = BORROWING.lock().extract_if(.., |id| *id == capture.id()).count() > 0;
        if !borrowed && (outcome.is_err() || out.is_none()) {
            super::withdraw(capture.graph());
        }
    }
    write_if_wanted(out, outcome.unwrap_or_default());
    outcome.map(drop)
}

pub fn cuStreamIsCapturing(stream: Arc<Stream>, status: Out<CUstreamCaptureStatus>) -> Result<()> {
    cuStreamGetCaptureInfo(stream, status, None)
}

pub fn cuStreamGetCaptureInfo(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<u64>>,
) -> Result<()> {
    cuStreamGetCaptureInfo_v3(stream, status, id, None, None, None, None)
}

pub fn cuStreamGetCaptureInfo_v2(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    count: Option<Out<usize>>,
) -> Result<()> {
    cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, None, count)
}

pub fn cuStreamGetCaptureInfo_v3(
    stream: Arc<Stream>,
    status: Out<CUstreamCaptureStatus>,
    id: Option<Out<u64>>,
    graph: Option<Out<CUgraph>>,
    nodes: Option<Out<*const CUgraphNode>>,
    data: Option<Out<*const CUgraphEdgeData>>,
    count: Option<Out<usize>>,
) -> Result<()> {
    let Some((capture, frontier)) = stream.capture_state()? else {
        status.write(CU_STREAM_CAPTURE_STATUS_NONE);
        return Ok(());
    };
    status.write(if capture.is_invalidated() {
        CU_STREAM_CAPTURE_STATUS_INVALIDATED
    } else {
        CU_STREAM_CAPTURE_STATUS_ACTIVE
    });
    write_if_wanted(id, capture.id().get());
    write_if_wanted(count, frontier.len());
    graph.inspect(|out| out.write(capture.graph().publish()));
    if let Some(nodes) = nodes {
        let handles = frontier.iter().map(|edge| publish_node(capture.graph(), edge.node));
        let answer: Answer = (handles.collect(), frontier.iter().map(edge_data).collect());
        nodes.write(answer.0.as_ptr());
        write_if_wanted(data, answer.1.as_ptr());
        ANSWERS.lock().entry(capture.id()).or_default().insert(stream.id(), answer);
    }
    Ok(())
}

pub unsafe fn cuStreamUpdateCaptureDependencies_v2(
    stream: Arc<Stream>,
    nodes: *mut CUgraphNode,
    data: *const CUgraphEdgeData,
    count: usize,
    flags: u32,
) -> Result<()> {
    require(CUstreamUpdateCaptureDependencies_flags(flags).name().is_some())?;
    // SAFETY: the application's arrays have that length.
    stream.update_frontier(&unsafe { edges(nodes, data, count) }?, flags == CU_STREAM_SET_CAPTURE_DEPENDENCIES.0)
}

pub unsafe fn cuStreamUpdateCaptureDependencies(
    stream: Arc<Stream>,
    nodes: *mut CUgraphNode,
    count: usize,
    flags: u32,
) -> Result<()> {
    // SAFETY: the application's array has that length.
    unsafe { cuStreamUpdateCaptureDependencies_v2(stream, nodes, std::ptr::null(), count, flags) }
}
