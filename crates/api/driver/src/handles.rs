//! Handles. Each is made from its object's identity, which is never reused, and is only ever looked up.

use std::collections::HashMap;

use rustc_hash::{FxBuildHasher, FxHashMap};
use warpline_system::sync::RwLock;

use crate::prelude::*;

/// Handles look like aligned pointers, far from the small numbers that a mistake is likely to give.
const FIRST_HANDLE: usize = 0x4000_0000_0000;

/// The handle of the object with this identity.
pub fn handle_of(id: Id) -> usize {
    FIRST_HANDLE + 16 * id.get() as usize
}

/// The live objects of one type.
pub struct Table<T>(RwLock<FxHashMap<usize, Arc<T>>>);

impl<T> Table<T> {
    pub const fn new() -> Self {
        Self(RwLock::new(HashMap::with_hasher(FxBuildHasher)))
    }
}

/// Something that the application holds handles to.
pub trait Object: Sized + 'static {
    /// The C type of its handles.
    type Handle: Copy;
    /// The error for a handle that stands for nothing.
    const STALE: Error;

    fn table() -> &'static Table<Self>;
    fn handle(&self) -> Self::Handle;
    fn key(handle: Self::Handle) -> usize;

    /// Makes its handle valid, and returns it.
    fn publish(self: &Arc<Self>) -> Self::Handle {
        self.publish_as(self.handle());
        self.handle()
    }

    /// Makes a handle stand for it.
    fn publish_as(self: &Arc<Self>, handle: Self::Handle) {
        Self::table().0.write().insert(Self::key(handle), self.clone());
    }

    /// The object that a handle stands for.
    fn find(handle: Self::Handle) -> Result<Arc<Self>> {
        Self::table().0.read().get(&Self::key(handle)).cloned().ok_or(Self::STALE)
    }

    /// Makes a handle stale, and returns its object.
    fn withdraw(handle: Self::Handle) -> Result<Arc<Self>> {
        Self::table().0.write().remove(&Self::key(handle)).ok_or(Self::STALE)
    }

    /// Makes the handles of the chosen objects stale, and returns the objects.
    fn withdraw_where(chosen: impl Fn(&Self) -> bool) -> Vec<Arc<Self>> {
        Self::table().0.write().extract_if(|_, object| chosen(object)).map(|(_, object)| object).collect()
    }

    /// All live objects.
    fn all() -> Vec<Arc<Self>> {
        Self::table().0.read().values().cloned().collect()
    }
}

/// Implements [`Object`], given the error for a stale handle and how to get the identity. With `decode`, entry points
/// may take the object in place of its handle.
macro_rules! object {
    ($type:ty: $handle:ident, $stale:ident, |$it:ident| $id:expr, decode) => {
        $crate::handles::object!($type: $handle, $stale, |$it| $id);

        impl Decode<$handle, Library> for Arc<$type> {
            unsafe fn decode(handle: $handle) -> Result<Self> {
                <$type as Object>::find(handle)
            }
        }
    };
    ($type:ty: $handle:ident, $stale:ident, |$it:ident| $id:expr) => {
        impl Object for $type {
            type Handle = $handle;
            const STALE: Error = Error::$stale;

            fn table() -> &'static Table<Self> {
                static TABLE: Table<$type> = Table::new();
                &TABLE
            }

            fn handle(&self) -> $handle {
                let $it = self;
                $handle(handle_of($id))
            }

            fn key(handle: $handle) -> usize {
                handle.0
            }
        }
    };
}

pub(crate) use object;
