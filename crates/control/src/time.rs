//! An instant, as the database stores it and as the API shows it.

use std::fmt;
use std::time::{Duration, SystemTime, UNIX_EPOCH};

use jiff::Timestamp;
use rusqlite::ToSql;
use rusqlite::types::{Assign, FromSql, FromSqlError, FromSqlResult, ValueRef};
use serde::{Serialize, Serializer};

/// It has whole milliseconds, and is not before 1970. The API shows it in RFC 3339.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Time(Timestamp);

impl Time {
    pub(crate) fn now() -> Time {
        Time::from(SystemTime::now())
    }

    pub(crate) fn after(self, duration: Duration) -> Time {
        Time::from(SystemTime::from(self) + duration)
    }
}

impl From<SystemTime> for Time {
    fn from(time: SystemTime) -> Time {
        let millis = time
            .duration_since(UNIX_EPOCH)
            .unwrap_or_default()
            .as_millis();
        let millis = i64::try_from(millis).unwrap_or(i64::MAX);
        let latest = Timestamp::MAX.as_second() * 1000;
        Time(Timestamp::from_millisecond(millis.min(latest)).expect("it is in range"))
    }
}

impl From<Time> for SystemTime {
    fn from(time: Time) -> SystemTime {
        UNIX_EPOCH + Duration::from_millis(time.0.as_millisecond().unsigned_abs())
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&self.0)
    }
}

impl ToSql for Time {
    fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
        self.0.as_millisecond().to_sql(target)
    }
}

impl FromSql for Time {
    fn column_result(value: ValueRef) -> FromSqlResult<Time> {
        let millis = value.as_i64()?;
        let time = Timestamp::from_millisecond(millis);
        time.map(Time).map_err(|_| FromSqlError::OutOfRange(millis))
    }
}
