//! Tells the format of a table from its first bytes, or else from its name.

use std::fs::File;
use std::path::Path;

use crate::io::container::contain_panic;
use crate::io::input::malformed;
use crate::io::rows::csv::CsvOptions;
use crate::io::rows::file::InputFile;
use crate::io::rows::ipc::{FILE_MAGIC, MESSAGE_MAGIC};
#[cfg(feature = "sqlite")]
use crate::io::rows::sqlite::Subject;
use crate::types::{Error, Result};

pub(crate) enum InputFormat {
    Csv(CsvOptions),
    JsonLines,
    Parquet,
    Ipc,
    /// Without a subject, the path names one or the database holds only one.
    #[cfg(feature = "sqlite")]
    Sqlite(Option<Subject>),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Kind {
    Csv,
    JsonLines,
    Parquet,
    Ipc,
    Sqlite,
    /// With no member named.
    Zip,
}

impl InputFormat {
    pub(super) fn detect(file: &InputFile, member: Option<&str>) -> Result<Self> {
        match Kind::of(file, member) {
            Some(Kind::Csv) => Ok(Self::Csv(CsvOptions::default())),
            Some(Kind::Zip) => {
                let members = zip_members(Path::new(&file.name())).unwrap_or_default();
                let is_json = matches!(&members[..], [only] if Kind::of_name(only, None) == Some(Kind::JsonLines));
                Ok(if is_json { Self::JsonLines } else { Self::Csv(CsvOptions::default()) })
            }
            Some(Kind::JsonLines) => Ok(Self::JsonLines),
            Some(Kind::Parquet) => Ok(Self::Parquet),
            Some(Kind::Ipc) => Ok(Self::Ipc),
            #[cfg(feature = "sqlite")]
            Some(Kind::Sqlite) => Ok(Self::Sqlite(None)),
            #[cfg(not(feature = "sqlite"))]
            Some(Kind::Sqlite) => {
                Err(malformed(file, "ndtile was built without its `sqlite` feature"))
            }
            None => Err(malformed(
                file,
                "not Parquet, Arrow IPC or SQLite, and not named as CSV or JSON Lines; use read_csv or \
                 read_ndjson for text of any name, and a pattern to leave a file out",
            )),
        }
    }
}

impl Kind {
    pub(super) fn of(file: &InputFile, member: Option<&str>) -> Option<Self> {
        match file.head() {
            // A header of text may begin with the same four letters.
            [b'P', b'A', b'R', b'1' | b'E', next, ..] if *next == 0x15 || *next == 0 => {
                Some(Self::Parquet)
            }
            head if head.starts_with(FILE_MAGIC) || head.starts_with(MESSAGE_MAGIC) => {
                Some(Self::Ipc)
            }
            b"SQLite format 3\0" => Some(Self::Sqlite),
            head => Self::of_name(&file.name(), member)
                .or(head.starts_with(b"PAR1").then_some(Self::Parquet)),
        }
    }

    pub(super) fn of_name(name: &str, member: Option<&str>) -> Option<Self> {
        let name = name.to_ascii_lowercase();
        let bare = [".gz", ".zst"].iter().find_map(|it| name.strip_suffix(it)).unwrap_or(&name);
        match (bare.rsplit_once('.')?.1, member) {
            ("zip", Some(member)) => Self::of_name(member, None),
            ("zip", None) => Some(Self::Zip),
            ("csv" | "tsv" | "tab" | "psv" | "txt" | "dat" | "tbl", _) => Some(Self::Csv),
            ("jsonl" | "ndjson", _) => Some(Self::JsonLines),
            ("parquet" | "parq" | "pq", _) => Some(Self::Parquet),
            ("arrow" | "arrows" | "feather" | "ipc", _) => Some(Self::Ipc),
            ("sqlite" | "sqlite3" | "db", _) => Some(Self::Sqlite),
            _ => None,
        }
    }
}

/// The members of a local zip file that are named as text tables.
pub(super) fn zip_members(path: &Path) -> Result<Vec<String>> {
    let name = path.display();
    contain_panic(&name, || {
        let file = File::open(path).map_err(|error| Error::io(&name, error))?;
        let archive = zip::ZipArchive::new(file).map_err(|error| malformed(&name, error))?;
        let is_table = |member: &String| {
            let is_text = matches!(Kind::of_name(member, None), Some(Kind::Csv | Kind::JsonLines));
            is_text && !member.starts_with("__MACOSX/")
        };
        Ok(archive.file_names().flatten().map(String::from).filter(is_table).collect())
    })
}
