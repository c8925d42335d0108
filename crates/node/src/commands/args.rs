//! The arguments that the rows of the command table name.

use super::arg_spec::Arg;
use super::arg_spec::ArgKind::{Block, Integer, Key, OneOf, Text};

// Single arguments.
pub(super) const KEY: Arg = Arg::new("key", Key);
const ALGO: Arg = Arg::new("algo", Text);
const LIMIT: Arg = Arg::new("limit", Integer);
const WINDOW: Arg = Arg::new("window", Text);
const BURST: Arg = Arg::new("n", Integer).option("BURST");
pub(super) const NAME: Arg = Arg::new("name", Text).option("AS");
const UNITS: Arg = Arg::new("n", Integer).option("UNITS");
const START: Arg = Arg::new("time", Text).option("START");
const AND: Arg = Arg::new(
    "limit",
    Block(&[ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START]),
)
.option("AND")
.multiple();
const OTHER_KEY: Arg = KEY.option("KEY");
const AND_ON_ANY_KEY: Arg = Arg::new(
    "limit",
    Block(&[OTHER_KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START]),
)
.option("AND")
.multiple();
pub(super) const ID: Arg = Arg::new("id", Text);
const RESERVATION: Arg =
    Arg::new("reservation", Block(&[ID, DURATION.option("KEEP")])).option("ID");
const ALL: Arg = Arg::flag("ALL").optional();
const COST: Arg = Arg::new("n", Integer).option("COST");
pub(super) const DURATION: Arg = Arg::new("duration", Text);
const MAXWAIT: Arg = DURATION.option("MAXWAIT");
const BAN: Arg = Arg::new(
    "ban",
    Block(&[
        Arg::new("strikes", Integer),
        Arg::new("within", Text),
        DURATION,
    ]),
)
.option("BAN");
pub(super) const FLUSH_MODE: Arg =
    Arg::new("mode", OneOf(&[Arg::flag("ASYNC"), Arg::flag("SYNC")])).optional();
pub(super) const MESSAGE: Arg = Arg::new("message", Text);
const COUNT: Arg = Arg::new("count", Integer);
pub(super) const PATTERN: Arg = Arg::new("pattern", Text);
pub(super) const COMMAND_NAMES: Arg = Arg::new("command", Text).optional().multiple();
pub(super) const USER: Arg = Arg::new("username", Text);
pub(super) const PASSWORD: Arg = Arg::new("password", Text);
pub(super) const CLIENT_NAME: Arg = Arg::new("name", Text);
pub(super) const VALUE: Arg = Arg::new("value", Integer);
pub(super) const SECONDS: Arg = Arg::new("seconds", Integer);
pub(super) const MILLIS: Arg = Arg::new("milliseconds", Integer);
const UNIX_SECONDS: Arg = Arg::new("unix_seconds", Integer);
const UNIX_MILLIS: Arg = Arg::new("unix_ms", Integer);
const EX: Arg = SECONDS.after("EX");
const PX: Arg = MILLIS.after("PX");
const EXAT: Arg = UNIX_SECONDS.after("EXAT");
const PXAT: Arg = UNIX_MILLIS.after("PXAT");
const NX: Arg = Arg::flag("NX");
const XX: Arg = Arg::flag("XX");
const EXPIRE_CONDITION: Arg = Arg::new(
    "condition",
    OneOf(&[NX, XX, Arg::flag("GT"), Arg::flag("LT")]),
)
.optional();

// Whole lists of arguments.
pub(super) const HIT: &[Arg] = &[
    KEY,
    ALGO,
    LIMIT,
    WINDOW,
    BURST,
    NAME,
    UNITS,
    START,
    AND_ON_ANY_KEY,
    COST,
    MAXWAIT,
    BAN,
    RESERVATION,
    ALL,
];
pub(super) const PEEK: &[Arg] = &[
    KEY,
    ALGO,
    LIMIT,
    WINDOW,
    BURST,
    NAME,
    UNITS,
    START,
    AND_ON_ANY_KEY,
    COST,
    MAXWAIT,
    ALL,
];
pub(super) const CHARGE_OR_REFUND: &[Arg] = &[
    KEY, ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START, AND, COST,
];
const TRUE_COSTS: &[Arg] = &[ALGO, LIMIT, WINDOW, BURST, NAME, UNITS, START, AND, COST];
pub(super) const SETTLE: &[Arg] = &[KEY, ID, Arg::new("costs", Block(TRUE_COSTS)).optional()];
pub(super) const GETKEYS: &[Arg] = &[
    Arg::new("command", Text),
    Arg::new("arg", Text).optional().multiple(),
];
pub(super) const THROTTLE: &[Arg] = &[
    KEY,
    Arg::new("max_burst", Integer),
    COUNT,
    Arg::new("period", Integer),
    Arg::new("quantity", Integer).optional(),
];
pub(super) const TOP: &[Arg] = &[COUNT.optional(), Arg::flag("DENIED").optional()];
pub(super) const CLOCK: &[Arg] = &[Arg::new("unix_ms", Integer).option("SET")];
pub(super) const SCAN: &[Arg] = &[
    Arg::new("cursor", Integer),
    PATTERN.option("MATCH"),
    COUNT.option("COUNT"),
    Arg::new("type", Text).option("TYPE"),
];
pub(super) const INFO: &[Arg] = &[Arg::new("section", Text).optional().multiple()];
pub(super) const SETINFO: &[Arg] = &[Arg::new("attribute", Text), Arg::new("value", Text)];
pub(super) const PEER: &[Arg] = &[
    Arg::new("version", Integer),
    Arg::new("cluster", Text),
    Arg::new("from", Integer),
    Arg::new("to", Integer),
];
pub(super) const HELLO: &[Arg] = &[
    Arg::new("protover", Integer).optional(),
    Arg::new("auth", Block(&[USER, PASSWORD])).option("AUTH"),
    CLIENT_NAME.option("SETNAME"),
];
pub(super) const ANYTHING: &[Arg] = &[Arg::new("arg", Text).optional().multiple()];
pub(super) const INCRBY: &[Arg] = &[KEY, Arg::new("increment", Integer)];
pub(super) const DECRBY: &[Arg] = &[KEY, Arg::new("decrement", Integer)];
pub(super) const INCREX: &[Arg] = &[
    KEY,
    Arg::new("increment", Integer).option("BYINT"),
    Arg::flag("SATURATE").optional(),
    Arg::new("lowerbound", Integer).option("LBOUND"),
    Arg::new("upperbound", Integer).option("UBOUND"),
    Arg::new("expiry", OneOf(&[EX, PX, EXAT, PXAT, Arg::flag("PERSIST")])).optional(),
    Arg::flag("ENX").optional(),
];
pub(super) const SET: &[Arg] = &[
    KEY,
    VALUE,
    Arg::new("condition", OneOf(&[NX, XX])).optional(),
    Arg::flag("GET").optional(),
    Arg::new("expiry", OneOf(&[EX, PX, EXAT, PXAT, Arg::flag("KEEPTTL")])).optional(),
];
pub(super) const EXPIRE: &[Arg] = &[KEY, SECONDS, EXPIRE_CONDITION];
pub(super) const PEXPIRE: &[Arg] = &[KEY, MILLIS, EXPIRE_CONDITION];
pub(super) const EXPIREAT: &[Arg] = &[KEY, UNIX_SECONDS, EXPIRE_CONDITION];
pub(super) const PEXPIREAT: &[Arg] = &[KEY, UNIX_MILLIS, EXPIRE_CONDITION];
