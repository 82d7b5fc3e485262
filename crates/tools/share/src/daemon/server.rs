//! The daemon's socket.

use std::collections::HashMap;
use std::os::fd::AsFd;
use std::os::unix::net::{UnixListener, UnixStream};
use std::thread;
use std::time::Duration;

use nix::sys::socket::{UnixCredentials, getsockopt, sockopt};
use warpline_system::sync::Mutex;

use super::governor::Governor;
use super::policy::Peer;
use crate::protocol::{Reply, Request};

/// How many connections one user may have at once. Further ones are closed, and a job tries again.
const CONNECTIONS_PER_USER: usize = 16;
/// How long a request may take to arrive, and a reply to be taken.
const PATIENCE: Duration = Duration::from_secs(2);
/// How long a refusal keeps its connection's place. This bounds the rate at which a user can grow the audit log.
const PENALTY: Duration = Duration::from_millis(100);

pub fn serve(listener: &UnixListener, governor: &Mutex<Governor>) {
    let open = &Mutex::new(HashMap::<u32, usize>::new());
    let leave = |uid| _ = open.lock().entry(uid).and_modify(|count| *count -= 1);
    thread::scope(|scope| {
        for stream in listener.incoming() {
            let Some((peer, stream)) =
                stream.ok().and_then(|it| Some((getsockopt(&it, sockopt::PeerCredentials).ok()?, it)))
            else {
                thread::sleep(PENALTY);
                continue;
            };
            let count = *open.lock().entry(peer.uid()).and_modify(|count| *count += 1).or_insert(1);
            let work = move || {
                converse(stream, peer, governor);
                leave(peer.uid());
            };
            if count > CONNECTIONS_PER_USER || thread::Builder::new().spawn_scoped(scope, work).is_err() {
                leave(peer.uid());
            }
        }
    });
}

fn converse(stream: UnixStream, credentials: UnixCredentials, governor: &Mutex<Governor>) {
    let (peer, pid) = (Peer::look_up(credentials.uid(), credentials.gid()), credentials.pid() as u32);
    let reply = match Request::receive(&stream, PATIENCE) {
        Ok(request) => governor.lock().answer(&peer, pid, &request),
        Err(error) => governor.lock().refuse(peer.uid, pid, None, format!("{error:#}")),
    };
    let board = matches!(reply, Reply::Seat { .. }).then(|| governor.lock().board.as_fd());
    _ = stream.set_write_timeout(Some(PATIENCE));
    _ = reply.send(&stream, board);
    _ = stream.shutdown(std::net::Shutdown::Write);
    if matches!(&reply, Reply::Refused(_)) || matches!(&reply, Reply::Grant(grant) if !grant.reduced.is_empty()) {
        thread::sleep(PENALTY);
    }
}
