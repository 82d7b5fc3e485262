//! Where in the host's code a call was made.

use std::sync::Arc;

use warpline_system::{files, library, thread};

use crate::report::Frame;

const MOST_FRAMES: usize = 40;

/// The return addresses on a thread's stack, innermost first.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Call(Arc<[u64]>);

impl Call {
    pub fn here() -> Self {
        let mut frames = [0; MOST_FRAMES];
        let count = thread::backtrace(&mut frames);
        Self(frames[..count].into())
    }

    /// The application's frames as addresses in files, which another process can find the source of.
    pub fn frames(&self) -> Vec<Frame> {
        let loaded = library::loaded_files();
        let frame = |address: &u64| {
            let file = loaded.iter().find(|file| file.range.contains(address))?;
            let path = files::resolve(&file.path).unwrap_or_else(|_| file.path.clone());
            let name = path.file_name()?.to_string_lossy();
            // The address before the return address is in the call.
            let frame = Frame::at(&path.to_string_lossy(), (address - 1).wrapping_sub(file.bias));
            (!library::CUDA_NAMES.iter().any(|own| name.starts_with(own))).then_some(frame)
        };
        self.0.iter().filter_map(frame).collect()
    }
}
