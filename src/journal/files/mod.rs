//! A journal kept as segment files in one folder.

mod disk;
mod reader;
mod recover;
mod segment;
mod store;

pub use disk::{Disk, DiskFile, Folder};
pub use reader::FileHistory;
pub use recover::recover;
pub use store::{FileStore, Spare};
