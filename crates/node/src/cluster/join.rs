//! Enters the cluster. Every check comes before the first write to etcd, so a faulty start disturbs
//! no member.

use std::net::{IpAddr, SocketAddr};
use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio::task::spawn_local;
use tokio::time::{sleep, timeout};
use tollgate_cluster::{MAX_MEMBERS, Member, Phase};
use tollgate_net::split_address;

use super::config::ClusterConfig;
use super::error::JoinError;
use super::etcd::{EtcdError, EtcdState, Watch};
use super::etcd_session;
use super::host::new_incarnation;
use super::runner::Runner;

/// How long a start waits for etcd, which may be starting too.
const ETCD_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a start waits for a name, beyond the time of its holder's lease.
const NAME_GRACE: Duration = Duration::from_secs(3);
/// How long a start waits to be a member of a cluster whose slots have owners.
const MEMBERSHIP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_HOST_BYTES: usize = 255;

/// This node, as it will enter the topology.
pub(super) fn describe_self(
    config: &ClusterConfig,
    listen_address: SocketAddr,
) -> Result<Member, JoinError> {
    let address = match &config.advertise {
        Some(address) => address.clone(),
        None => listen_address.to_string(),
    };
    if !is_dialable(&address) {
        let cause = "clients cannot dial it".into();
        return Err(JoinError::Advertise { address, cause });
    }
    Ok(Member {
        name: config.node_name.clone().unwrap_or_else(|| address.clone()),
        address,
        incarnation: new_incarnation(),
        replicas: config.replicas,
        phase: Phase::Joining,
    })
}

fn is_dialable(address: &str) -> bool {
    let Some((host, port)) = split_address(address) else {
        return false;
    };
    if port == 0 {
        return false;
    }
    if let Ok(ip) = host.parse::<IpAddr>() {
        return !ip.is_unspecified();
    }
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-._".contains(&byte);
    (1..=MAX_HOST_BYTES).contains(&host.len()) && host.bytes().all(is_allowed)
}

pub(super) async fn join(runner: &Rc<Runner>) -> Result<(), JoinError> {
    let started = Instant::now();
    check_own_address(runner).await?;
    let mut watch = watch_with_retries(runner, started + ETCD_TIMEOUT).await?;
    let name_ttl = runner.etcd.name_ttl(&runner.me.name, &watch.state).await?;
    let name_is_free = wait_for_free_name(runner, &mut watch);
    match timeout(name_ttl + NAME_GRACE, name_is_free).await {
        Ok(result) => result?,
        Err(_) => return Err(JoinError::NameTaken(runner.me.name.clone())),
    }
    if watch.state.topology.members.len() >= MAX_MEMBERS {
        return Err(JoinError::Full);
    }
    check_members_accept(runner, &watch.state).await?;

    claim_name(runner, &watch.state).await?;
    spawn_local(etcd_session::maintain_session(runner.clone()));
    // A timeout is no error: from here on, the node keeps retrying by itself.
    let has_joined = runner.wait_until(|driver| {
        let machine = driver.machine();
        machine.phase().is_some() && machine.owner(0).is_some()
    });
    let _ = timeout(MEMBERSHIP_TIMEOUT, has_joined).await;
    Ok(())
}

/// Checks that the advertised address leads to this node.
async fn check_own_address(runner: &Runner) -> Result<(), JoinError> {
    let me = &runner.me;
    let cause = match runner.dialer.probe(&me.address, me.incarnation).await {
        Ok(found) if found == me.incarnation => return Ok(()),
        Ok(_) => "another node answers there".into(),
        Err(error) => error.to_string(),
    };
    let address = me.address.clone();
    Err(JoinError::Advertise { address, cause })
}

async fn watch_with_retries(runner: &Runner, deadline: Instant) -> Result<Watch, EtcdError> {
    loop {
        match runner.etcd.watch().await {
            Err(EtcdError::Unreachable(_)) if Instant::now() < deadline => {
                sleep(etcd_session::RETRY_DELAY).await;
            }
            result => return result,
        }
    }
}

async fn wait_for_free_name(runner: &Rc<Runner>, watch: &mut Watch) -> Result<(), EtcdError> {
    while watch.state.leases.contains_key(&runner.me.name) {
        // With a topology, the node can redirect clients while it waits.
        runner.update(|driver| driver.adopt(watch.state.topology.clone()));
        watch.next_change().await?;
    }
    Ok(())
}

/// Members all share one password, so the first that answers speaks for the rest.
async fn check_members_accept(runner: &Runner, state: &EtcdState) -> Result<(), JoinError> {
    let me = runner.me.incarnation;
    for member in &state.topology.members {
        if !member.holds_lease(&state.leases) {
            continue;
        }
        match runner.dialer.probe(&member.address, me).await {
            Ok(_) => break,
            Err(error) if error.is_refusal() => {
                return Err(JoinError::Refused {
                    address: member.address.clone(),
                    cause: error.to_string(),
                });
            }
            Err(_) => continue,
        }
    }
    Ok(())
}

async fn claim_name(runner: &Runner, state: &EtcdState) -> Result<(), JoinError> {
    let Runner { etcd, me, .. } = runner;
    let lease = etcd.grant_lease().await?;
    let is_claimed = etcd
        .claim_name(&me.name, me.incarnation, lease.id, state)
        .await?;
    if !is_claimed {
        return Err(JoinError::NameTaken(me.name.clone()));
    }
    runner.lease.set(Some(lease.id));
    let mut status = runner.status();
    status.lease_ttl = lease.ttl;
    status.etcd_up = true;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_address_that_a_client_could_dial_may_be_advertised() {
        for address in ["node-1.internal:6390", "127.0.0.1:1", "[::1]:6390"] {
            assert!(is_dialable(address), "{address}");
        }
        for address in ["host", "host:0", ":1", "a b:1", "0.0.0.0:1", "[::]:1"] {
            assert!(!is_dialable(address), "{address}");
        }
    }
}
