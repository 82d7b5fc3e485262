//! Keeps compiled kernels on disk. Whatever goes wrong with it reads as a miss.
//!
//! An entry is a checksum and then an [`Artifact`], renamed into place once whole. Entries are spread
//! over a few folders, each with its share of the limit, so making room never lists all of them.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use borsh::BorshSerialize;
use warpline_system::files;
use xxhash_rust::xxh3::{xxh3_128, xxh3_128_with_seed};

use crate::protocol::Artifact;

const FOLDERS: u64 = 16;
const DEFAULT_LIMIT: u64 = 512 << 20;
/// How stale the time of an entry's last use may get, so that most hits write nothing.
const TOUCH_INTERVAL: Duration = Duration::from_secs(3600);
/// The least that a file takes on disk.
const DISK_BLOCK: u64 = 4096;

/// Names an entry.
#[derive(Clone, Copy)]
pub struct Key(u128);

impl Key {
    pub fn of(inputs: &impl BorshSerialize) -> Self {
        Self(xxh3_128(&borsh::to_vec(inputs).expect("a vector takes any bytes")))
    }

    /// It depends on the key, so that a whole entry under another's name is refused too.
    fn checksum(self, bytes: &[u8]) -> [u8; 16] {
        xxh3_128_with_seed(bytes, self.0 as u64).to_le_bytes()
    }
}

pub struct Cache {
    folder: PathBuf,
    limit: u64,
}

impl Cache {
    pub fn new(folder: PathBuf, limit: u64) -> Self {
        Self { folder, limit }
    }

    /// The one in `WARPLINE_CACHE`, or else in the user's cache folder.
    pub fn of_user() -> Option<Self> {
        let chosen = std::env::var_os("WARPLINE_CACHE").filter(|value| !value.is_empty()).map(PathBuf::from);
        let folder = chosen.or_else(|| Some(files::cache_folder()?.join("warpline")))?;
        Some(Self::new(folder.join("kernels"), DEFAULT_LIMIT))
    }

    fn path(&self, key: Key) -> PathBuf {
        self.folder.join(format!("{:x}/{:032x}", key.0 % u128::from(FOLDERS), key.0))
    }

    pub fn get(&self, key: Key) -> Option<Artifact> {
        let mut file = File::open(self.path(key)).ok()?;
        // This is code that will be run, so nobody else may have had a hand in it.
        let metadata = file.metadata().ok().filter(files::is_private)?;
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes).ok()?;
        let (checksum, content) = bytes.split_first_chunk()?;
        if metadata.modified().is_ok_and(|used| used.elapsed().is_ok_and(|age| age > TOUCH_INTERVAL)) {
            let _ = file.set_modified(SystemTime::now());
        }
        (*checksum == key.checksum(content)).then(|| borsh::from_slice(content).ok())?
    }

    pub fn put(&self, key: Key, artifact: &Artifact) -> io::Result<()> {
        let (path, content) = (self.path(key), borsh::to_vec(artifact)?);
        let folder = path.parent().expect("an entry lies in a folder");
        let size = (content.len() as u64 + 16).next_multiple_of(DISK_BLOCK);
        let room = (self.limit / FOLDERS).checked_sub(size).ok_or(io::ErrorKind::FileTooLarge)?;
        files::create_private_folder(folder)?;
        trim(folder, room)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(&[&key.checksum(&content), &content[..]].concat())?;
        file.persist(path)?;
        Ok(())
    }
}

/// Removes the files used longest ago, until the rest fit in `room`.
fn trim(folder: &Path, room: u64) -> io::Result<()> {
    let describe = |entry: io::Result<fs::DirEntry>| {
        let (path, file) = entry.and_then(|entry| Ok((entry.path(), entry.metadata()?))).ok()?;
        Some((file.modified().ok()?, file.len().next_multiple_of(DISK_BLOCK), path))
    };
    let mut files: Vec<_> = fs::read_dir(folder)?.filter_map(describe).collect();
    files.sort_unstable();
    let mut total = 0;
    for (_, size, path) in files.iter().rev() {
        total += size;
        if total > room {
            // Another process may have got there first.
            let _ = fs::remove_file(path);
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::protocol::{Needs, Schedule};

    fn artifact(bytes: usize) -> Artifact {
        let needs = Needs { schedule: Schedule::Fused, width: 8, state_bytes: 0, local_bytes: 0, slots: 1 };
        Artifact { needs, image: (0..bytes).map(|byte| byte as u8).collect(), entry: 0 }
    }

    fn cache(limit: u64) -> (tempfile::TempDir, Cache) {
        let folder = tempfile::tempdir().unwrap();
        let cache = Cache::new(folder.path().join("a cache"), limit);
        (folder, cache)
    }

    #[test]
    fn any_damage_is_a_miss() {
        let ((_folder, cache), key) = (cache(1 << 20), Key::of(&1));
        cache.put(key, &artifact(40)).unwrap();
        let whole = fs::read(cache.path(key)).unwrap();
        for position in 0..whole.len() {
            let mut flipped = whole.clone();
            flipped[position] ^= 1;
            for damaged in [&flipped, &whole[..position]] {
                fs::write(cache.path(key), damaged).unwrap();
                assert!(cache.get(key).is_none(), "byte {position}");
            }
        }
        cache.put(key, &artifact(40)).unwrap();
        assert_eq!(cache.get(key).unwrap().image, artifact(40).image);
    }

    #[test]
    #[cfg(unix)]
    fn it_is_private_and_trusts_nothing_that_others_can_write() {
        use std::os::unix::fs::PermissionsExt;
        let ((_folder, cache), key) = (cache(1 << 20), Key::of(&1));
        cache.put(key, &artifact(1)).unwrap();
        for path in [&cache.folder, &cache.path(key)] {
            assert_eq!(path.metadata().unwrap().permissions().mode() & 0o077, 0);
        }
        fs::set_permissions(cache.path(key), fs::Permissions::from_mode(0o666)).unwrap();
        assert!(cache.get(key).is_none());
    }

    #[test]
    fn it_stays_within_its_limit_and_keeps_the_newest() {
        let limit = FOLDERS * 3 * DISK_BLOCK;
        let (_folder, cache) = cache(limit);
        let keys: Vec<_> = (0..200).map(|number| Key::of(&number)).collect();
        for &key in &keys {
            cache.put(key, &artifact(3000)).unwrap();
            assert!(cache.get(key).is_some());
        }
        let kept = keys.iter().filter(|&&key| cache.get(key).is_some()).count() as u64;
        assert!((FOLDERS..=limit / DISK_BLOCK).contains(&kept), "{kept}");
        assert!(cache.put(keys[0], &artifact(limit as usize)).is_err());
    }
}
