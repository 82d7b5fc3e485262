//! Times work with an event before it and one after.
//!
//! Events only give the time from one to another. To put that on the host's clock without ever making the program
//! wait, this uses the fact that no event completes before it is recorded: see [`Anchor`].

use std::collections::{HashMap, VecDeque};
use std::time::{Duration, Instant};

use warpline_abi::*;
use warpline_client::{Device, Result, Slot, output, sys};
use warpline_recording::{Cause, Record, Recorder, StreamId, Time, Work};
use warpline_system::sync::Mutex;

use super::Stream;
use crate::Next;
use crate::classes::Teardown;
use crate::common::{beside_captures, inside};

/// An anchor is replaced at this age in nanoseconds, since the driver gives times as 32-bit floats.
const ANCHOR_LIFE: i64 = 500_000_000;
/// A device's clock runs fast by no more than one part in this many.
const DRIFT: i64 = 20_000;
/// How long the end of a context waits for its work.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Timer {
    /// Held only briefly, and never across a call to the driver that may wait.
    contexts: Mutex<HashMap<CUcontext, Context>>,
    /// Held while times are read, and while a context ends.
    anchors: Mutex<HashMap<CUcontext, Anchor>>,
}

struct Context {
    device: Device,
    spare: Vec<CUevent>,
    pending: HashMap<StreamId, VecDeque<Bracket>>,
}

struct Bracket {
    ticket: u64,
    /// Just before the first event was recorded.
    submitted: Time,
    events: [CUevent; 2],
}

/// A completed event, and the earliest time on the host's clock that agrees with all that has been seen. Any work that
/// starts on an idle stream makes that right to within microseconds.
struct Anchor {
    event: CUevent,
    time: i64,
    /// The least that any work has started after it was submitted.
    slack: i64,
}

impl Timer {
    /// Makes a call that queues work in a stream which is not being captured.
    pub fn time(&self, recorder: &Recorder, stream: Stream, ticket: u64, next: Next) -> CUresult {
        let Some(events) = self.take_events(stream) else { return next() };
        // SAFETY: the events are of the stream's context, and the program is using the stream.
        let mark = |index: usize| unsafe { sys::cuEventRecord(events[index], stream.handle) }.is_ok();
        let submitted = recorder.now();
        let (is_marked, status) = (mark(0), next());
        let is_timed = is_marked && status == CUDA_SUCCESS && mark(1);
        match self.contexts.lock().get_mut(&stream.context) {
            Some(context) if is_timed => {
                context.pending.entry(stream.id).or_default().push_back(Bracket { ticket, submitted, events });
            }
            Some(context) => context.spare.extend(events),
            None => {}
        }
        status
    }

    fn take_events(&self, stream: Stream) -> Option<[CUevent; 2]> {
        let spare = {
            let new = || Context { device: stream.device, spare: Vec::new(), pending: HashMap::new() };
            let mut contexts = self.contexts.lock();
            let spare = &mut contexts.entry(stream.context).or_insert_with(new).spare;
            [spare.pop(), spare.pop()]
        };
        // SAFETY: the only pointer is the output.
        let create = || inside(stream.context, || output(|event| unsafe { sys::cuEventCreate(event, 0) }));
        Some([spare[0].or_else(create)?, spare[1].or_else(create)?])
    }

    /// Records the work that has finished.
    pub fn collect(&self, recorder: &Recorder) {
        self.collect_with(recorder, &mut self.anchors.lock());
    }

    fn collect_with(&self, recorder: &Recorder, anchors: &mut HashMap<CUcontext, Anchor>) {
        let streams = |(&handle, context): (&CUcontext, &Context)| {
            context.pending.keys().map(|&stream| (handle, stream)).collect::<Vec<_>>()
        };
        let busy: Vec<_> = self.contexts.lock().iter().flat_map(streams).collect();
        for (handle, stream) in busy {
            let collect = || {
                while self.collect_one(recorder, anchors, handle, stream).is_some() {}
                Ok(())
            };
            beside_captures(|| inside(handle, collect));
        }
    }

    /// Deals with the oldest work of a stream, unless that has not finished.
    fn collect_one(
        &self,
        recorder: &Recorder,
        anchors: &mut HashMap<CUcontext, Anchor>,
        handle: CUcontext,
        stream: StreamId,
    ) -> Option<()> {
        let &Bracket { ticket, submitted, events } =
            self.contexts.lock().get(&handle)?.pending.get(&stream)?.front()?;
        let mut spare = events.map(Some);
        match elapsed(events[0], events[1]) {
            Err(CUDA_ERROR_NOT_READY) => return None,
            // The context has failed, and its times are lost.
            Err(_) => {}
            Ok(duration) => {
                let first = || Anchor { event: spare[0].take().unwrap_or_default(), time: 0, slack: i64::MAX };
                let anchor = anchors.entry(handle).or_insert_with(first);
                if let Some(start) = anchor.place(events[0], submitted as i64, &mut spare[0]) {
                    let (start, duration) = (start as Time, duration.max(0) as Time);
                    recorder.write(&Record::Work(Work { start, duration, cause: Cause::Ticket(ticket) }));
                }
            }
        }
        let mut contexts = self.contexts.lock();
        let context = contexts.get_mut(&handle)?;
        context.spare.extend(spare.into_iter().flatten());
        let pending = context.pending.get_mut(&stream)?;
        pending.pop_front();
        if pending.is_empty() {
            context.pending.remove(&stream);
        }
        Some(())
    }

    /// Makes a call that may end contexts, after which their events must not be touched.
    pub fn tear_down(&self, recorder: &Recorder, teardown: Teardown, next: Next) -> CUresult {
        let ends = |handle: CUcontext, context: &Context| match teardown {
            Teardown::Destroy(ending) => handle == ending,
            Teardown::ResetPrimary(device) | Teardown::ReleasePrimary(device) => context.device == device,
        };
        let is_busy = || self.contexts.lock().iter().any(|(&handle, it)| ends(handle, it) && !it.pending.is_empty());
        let (anchors, began) = (&mut *self.anchors.lock(), Instant::now());
        self.collect_with(recorder, anchors);
        // A release seldom ends the context, and must not wait. The others would wait in the driver.
        while !matches!(teardown, Teardown::ReleasePrimary(_)) && is_busy() && began.elapsed() < PATIENCE {
            std::thread::sleep(Duration::from_micros(200));
            self.collect_with(recorder, anchors);
        }
        let status = next();
        let lives = |device: Device| device.primary_context_state().is_ok_and(|(_, is_active)| is_active);
        if !matches!(teardown, Teardown::ReleasePrimary(device) if lives(device)) {
            self.contexts.lock().extract_if(|&handle, it| ends(handle, it)).for_each(|it| _ = anchors.remove(&it.0));
        }
        status
    }
}

impl Anchor {
    /// When an event completed that was recorded after `submitted`. If that becomes the anchor, the old one is `spare`.
    fn place(&mut self, event: CUevent, submitted: i64, spare: &mut Option<CUevent>) -> Option<i64> {
        let age = if event == self.event { 0 } else { elapsed(self.event, event).ok()? };
        self.time = self.time.max(submitted - age);
        let time = self.time + age;
        self.slack = self.slack.min(time - submitted);
        if age > ANCHOR_LIFE {
            *spare = Some(self.event);
            *self = Self { event, time: time - self.slack.min(age / DRIFT), slack: i64::MAX };
        }
        Some(time)
    }
}

/// In nanoseconds.
fn elapsed(from: CUevent, to: CUevent) -> Result<i64> {
    // Drivers before CUDA 12.8 have only this first version.
    static FUNCTION: Slot = Slot::new(c"cuEventElapsedTime");
    type Function = unsafe extern "C" fn(*mut f32, CUevent, CUevent) -> CUresult;
    // SAFETY: that is its type, and events are forgotten when their context ends.
    let milliseconds = output(|time| sys::check(unsafe { FUNCTION.get::<Function>(sys::find)?(time, from, to) }))?;
    Ok((f64::from(milliseconds) * 1e6).round() as i64)
}
