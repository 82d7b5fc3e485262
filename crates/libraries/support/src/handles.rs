//! Objects that a program names by number.

use std::collections::BTreeMap;
use std::sync::Arc;

use warpline_system::sync::Mutex;

/// The live objects of one kind. No number is given twice, so a stale one finds nothing.
pub struct Handles<T>(Mutex<Table<T>>);

struct Table<T> {
    last: usize,
    objects: BTreeMap<usize, Arc<Mutex<T>>>,
}

impl<T> Handles<T> {
    /// A table without objects.
    pub const fn empty() -> Self {
        Self(Mutex::new(Table { last: 0, objects: BTreeMap::new() }))
    }

    /// Adds an object, and returns its number, which is not 0.
    pub fn insert(&self, object: T) -> usize {
        let Table { last, objects } = &mut *self.0.lock();
        *last += 1;
        objects.insert(*last, Arc::new(Mutex::new(object)));
        *last
    }

    /// Uses an object. Only users of the same one wait for each other.
    pub fn with<R>(&self, number: usize, using: impl FnOnce(&mut T) -> R) -> Option<R> {
        let object = self.0.lock().objects.get(&number)?.clone();
        Some(using(&mut object.lock()))
    }

    /// Ends an object.
    pub fn remove(&self, number: usize) -> Option<()> {
        let object = self.0.lock().objects.remove(&number);
        object.map(drop)
    }
}
