//! The folder that holds a node's snapshot.

use std::fs::{self, File, TryLockError};
use std::io::{self, BufReader, BufWriter, Seek};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tollgate_store::{ChangeFormat, Clock, Store};

use crate::error::Error;
use crate::snapshot::{SnapshotWriter, read_snapshot};

const SNAPSHOT_FILE: &str = "tollgate.snapshot";
const PARTIAL_FILE: &str = "tollgate.snapshot.partial";
const LOCK_FILE: &str = "tollgate.lock";
/// Only the owner may read a snapshot, since keys are often API keys or addresses.
const SNAPSHOT_MODE: u32 = 0o600;
const WRITE_BUFFER_BYTES: usize = 64 << 10;
/// A snapshot is synced in pieces of this size. Syncing a large file at once stalls the machine.
const SYNC_BYTES: u64 = 2 << 20;

pub(crate) struct DataDir {
    path: PathBuf,
    store: Arc<Store>,
    clock: Arc<Clock>,
    _lock: File,
}

impl DataDir {
    /// Creates the folder if it is missing, and takes it for this node alone.
    pub(crate) fn lock(
        path: &Path,
        store: Arc<Store>,
        clock: Arc<Clock>,
    ) -> Result<DataDir, Error> {
        let unusable = |error| Error::DataDir(path.into(), error);
        fs::create_dir_all(path).map_err(unusable)?;
        let lock = File::create(path.join(LOCK_FILE)).map_err(unusable)?;
        lock.try_lock().map_err(|error| match error {
            TryLockError::WouldBlock => Error::DataDirInUse(path.into()),
            TryLockError::Error(error) => unusable(error),
        })?;
        Ok(DataDir {
            path: path.into(),
            store,
            clock,
            _lock: lock,
        })
    }

    /// Loads the snapshot into the store, if there is one.
    pub(crate) fn load(&self) -> Result<(), Error> {
        let path = self.path.join(SNAPSHOT_FILE);
        let file = match File::open(&path) {
            Ok(file) => file,
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(()),
            Err(error) => return Err(Error::Load(path, error.into())),
        };
        read_snapshot(BufReader::new(file), &self.store, &self.clock)
            .map_err(|error| Error::Load(path, error))?;
        let stats = self.store.stats();
        tracing::info!(
            keys = stats.keys,
            evicted = stats.evicted,
            "loaded the snapshot"
        );
        Ok(())
    }

    /// Saves a snapshot. It locks one shard at a time, and calls `after_shard` with no lock held.
    pub(crate) fn save(&self, after_shard: impl FnMut()) -> Result<(), Error> {
        if let Err(error) = self.replace_snapshot(after_shard) {
            let _ = fs::remove_file(self.path.join(PARTIAL_FILE));
            return Err(Error::Save(self.path.clone(), error));
        }
        Ok(())
    }

    /// Writes the new snapshot beside the old one, so that a crash leaves one of them whole.
    fn replace_snapshot(&self, after_shard: impl FnMut()) -> io::Result<()> {
        let partial_path = self.path.join(PARTIAL_FILE);
        let file = File::options()
            .write(true)
            .create(true)
            .truncate(true)
            .mode(SNAPSHOT_MODE)
            .open(&partial_path)?;
        self.write_and_sync(&file, after_shard)?;
        fs::rename(&partial_path, self.path.join(SNAPSHOT_FILE))?;
        // The rename is durable only once the folder is synced.
        File::open(&self.path)?.sync_all()
    }

    fn write_and_sync(&self, mut file: &File, mut after_shard: impl FnMut()) -> io::Result<()> {
        let mut format = ChangeFormat::V1;
        while let Some(needed) = self.try_write(file, format, &mut after_shard)? {
            format = needed;
            file.set_len(0)?;
            file.rewind()?;
        }
        file.sync_all()
    }

    /// Stops at the first shard that `format` has no room for, and returns the format that it needs.
    fn try_write(
        &self,
        mut file: &File,
        format: ChangeFormat,
        mut after_shard: impl FnMut(),
    ) -> io::Result<Option<ChangeFormat>> {
        let buffered = BufWriter::with_capacity(WRITE_BUFFER_BYTES, file);
        let mut writer = SnapshotWriter::start(buffered, format)?;
        let mut chunk = Vec::new();
        let mut synced_bytes = 0;
        for index in self.store.shard_indexes() {
            chunk.clear();
            let needed = self.store.save_shard(index, self.clock.now(), &mut chunk);
            if needed > format {
                return Ok(Some(needed));
            }
            writer.write_chunk(&chunk)?;
            after_shard();
            let written_bytes = file.stream_position()?;
            if written_bytes - synced_bytes >= SYNC_BYTES {
                file.sync_data()?;
                synced_bytes = written_bytes;
            }
        }
        writer.finish()?;
        Ok(None)
    }
}
