//! Which commands may be sent again when it is unknown whether they ran.

use std::time::Duration;

use tollgate_core::{Operation, Request};
use tollgate_protocol::{MAX_REQUEST_BYTES, Scanner, parse_request};

/// Whether a command counts once if it runs a second time `within` this long.
///
/// That holds for a hit with an id, until its reservation lapses. A denied hit leaves no
/// reservation, so one with `BAN` could be two strikes.
pub(super) fn is_safe_to_resend(command: &[u8], within: Duration) -> bool {
    let Some(hit) = parse_hit(command) else {
        return false;
    };
    let reserved_for = Duration::from_millis(hit.reservation_ms());
    hit.id().is_some() && hit.ban().is_none() && reserved_for > within
}

fn parse_hit(command: &[u8]) -> Option<Request> {
    let mut scanner = Scanner::default();
    let (args, _) = scanner.scan(command, MAX_REQUEST_BYTES).ok()??;
    let mut words = args.iter();
    if !words.next()?.eq_ignore_ascii_case(b"RL.HIT") {
        return None;
    }
    let _key = words.next()?;
    let mut hit = Request::placeholder();
    parse_request(Operation::Hit, words, &mut hit).ok()?;
    Some(hit)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_safe(command: &str) -> bool {
        is_safe_to_resend(format!("{command}\r\n").as_bytes(), Duration::from_secs(2))
    }

    #[test]
    fn only_a_hit_that_its_reservation_protects_is_resent() {
        assert!(is_safe("RL.HIT k log 9 1h ID a"));
        assert!(is_safe("rl.hit k concurrent 9 3s id a ALL"));
        for command in [
            "RL.HIT k log 9 1h",
            "RL.HIT ID log 9 1h AS ID COST 2",
            "RL.HIT k log 9 1h ID a KEEP 2s",
            "RL.HIT k log 9 1h ID a BAN 3 1m 1h",
            "RL.HIT k log x 1h ID a",
            "RL.CHARGE k log 9 1h",
            "RL.SETTLE k a",
        ] {
            assert!(!is_safe(command), "{command}");
        }
    }
}
