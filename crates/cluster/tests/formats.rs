//! Pins each version of the peer protocol, and the topology's JSON. Adjacent releases share a cluster,
//! so these bytes may never change.

use tollgate_cluster::wire::{self, Control, Frame, Purpose};
use tollgate_cluster::{
    Answer, Group, Inventory, Lineage, LineageId, Member, Message, Phase, Position, Reply,
    SlotSize, Topology,
};

fn topology_with(phase: Phase) -> Topology {
    let member = Member {
        name: "a".into(),
        address: "h:1".into(),
        incarnation: 300,
        replicas: 1,
        phase,
    };
    Topology {
        epoch: 7,
        members: vec![member],
    }
}

#[track_caller]
fn assert_pinned(control: Control, body: &[u8]) {
    let length = (body.len() as u32).to_le_bytes();
    assert_eq!(control.encode(), [&length, body].concat());
    assert_eq!(Frame::parse(body), Some(Frame::Control(control)));
}

#[test]
fn messages_are_pinned() {
    let topology = topology_with(Phase::Active);
    let cases: [(Message, &[u8]); 6] = [
        (
            Message::Topology(topology),
            b"\0\0\0\x07\x01\x01a\x03h:1\xac\x02\x01\x02",
        ),
        (
            Message::CopyBegin(vec![1, 128]),
            b"\0\0\x01\x02\x01\x80\x01",
        ),
        (Message::CopyEnd(vec![1, 128]), b"\0\0\x02\x02\x01\x80\x01"),
        (Message::Release(9), b"\0\0\x03\x09"),
        (Message::CaughtUp(9), b"\0\0\x04\x09"),
        (Message::OfferEnd(9), b"\0\0\x05\x09"),
    ];
    for (message, body) in cases {
        assert_pinned(Control::Message(message), body);
    }
}

#[test]
fn replies_and_the_echo_are_pinned() {
    let cases: [(Reply, &[u8]); 4] = [
        (Reply::CopyAck, b"\0\x01\0"),
        (Reply::ReleaseAck(9), b"\0\x01\x01\x09"),
        (Reply::OfferAck(9), b"\0\x01\x02\x09"),
        (Reply::Topology(Topology::default()), b"\0\x01\x03\0\0"),
    ];
    for (reply, body) in cases {
        assert_pinned(Control::Reply(reply), body);
    }
    assert_pinned(Control::Echo, b"\0\x02");
}

#[test]
fn frames_of_records_are_pinned() {
    for (purpose, expected) in [
        (Purpose::Replace, b"\x04\0\0\0\x01abc"),
        (Purpose::Offer, b"\x04\0\0\0\x02abc"),
    ] {
        let mut frame = Vec::new();
        wire::begin_records(purpose, &mut frame);
        frame.extend_from_slice(b"abc");
        wire::end_frame(&mut frame);
        assert_eq!(frame, expected);
        let parsed = Frame::parse(&frame[4..]);
        assert_eq!(parsed, Some(Frame::Records(purpose, b"abc")));
    }
}

#[test]
fn every_phase_is_pinned_in_json_and_on_the_wire() {
    for (phase, name, byte) in [
        (Phase::Restoring, "restoring", 0),
        (Phase::Joining, "joining", 1),
        (Phase::Active, "active", 2),
        (Phase::Leaving, "leaving", 3),
        (Phase::Left, "left", 4),
    ] {
        let topology = topology_with(phase);
        let json = format!(
            r#"{{"epoch":7,"members":[{{"name":"a","address":"h:1","boot":300,"replicas":1,"phase":"{name}"}}]}}"#
        );
        assert_eq!(serde_json::to_string(&topology).unwrap(), json);
        assert_eq!(serde_json::from_str::<Topology>(&json).unwrap(), topology);

        let frame = Control::Message(Message::Topology(topology)).encode();
        assert_eq!(frame.last(), Some(&byte));
    }
}

fn inventory_of<Origin>(origin: Origin) -> Inventory<Origin> {
    let slots = vec![SlotSize { slot: 128, keys: 3 }];
    Inventory {
        bytes_per_key: 50,
        groups: vec![Group { origin, slots }],
    }
}

#[test]
fn the_messages_of_version_2_are_pinned() {
    let position = Position {
        lineage: LineageId {
            founder: 1,
            epoch: 2,
        },
        writer: 4,
        at_ms: 300,
    };
    let lineage = Lineage {
        id: LineageId {
            founder: 5,
            epoch: 6,
        },
        ancestors: vec![position],
    };
    let cases: [(Message, &[u8]); 5] = [
        (
            Message::CopyRequest(inventory_of(lineage)),
            b"\0\0\x06\x32\x01\x05\x06\x01\x01\x02\x04\xac\x02\x01\x80\x01\x03",
        ),
        (
            Message::OfferRequest(inventory_of(Some(position))),
            b"\0\0\x07\x32\x01\x01\x01\x02\x04\xac\x02\x01\x80\x01\x03",
        ),
        (
            Message::OfferRequest(inventory_of(None)),
            b"\0\0\x07\x32\x01\0\x01\x80\x01\x03",
        ),
        (Message::OfferBegin, b"\0\0\x08"),
        (Message::CaughtUpWithoutRoom(9), b"\0\0\x09\x09"),
    ];
    for (message, body) in cases {
        assert_pinned(Control::Message(message), body);
    }
    assert_pinned(
        Control::Heartbeat {
            at_ms: 300,
            epoch: 9,
        },
        b"\0\x03\xac\x02\x09",
    );
}

#[test]
fn the_replies_of_version_2_are_pinned() {
    let answer = Answer {
        wanted: vec![1, 128],
        declined: vec![2],
        not_needed: vec![],
    };
    let cases: [(Reply, &[u8]); 3] = [
        (
            Reply::CopyAnswer(answer.clone()),
            b"\0\x01\x04\x02\x01\x80\x01\x01\x02\0",
        ),
        (
            Reply::OfferAnswer(answer),
            b"\0\x01\x05\x02\x01\x80\x01\x01\x02\0",
        ),
        (
            Reply::OfferTaken(vec![1, 128]),
            b"\0\x01\x06\x02\x01\x80\x01",
        ),
    ];
    for (reply, body) in cases {
        assert_pinned(Control::Reply(reply), body);
    }
}
