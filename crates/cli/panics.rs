//! Ends a server when any of its threads or tasks panics.
//!
//! Tokio would end only the task, and leave a node ready with its replication stopped. A panic on
//! one connection is no safer: it may leave a shard half written, and the locks are not poisoned.

/// What Rust itself exits with when the main thread panics.
const EXIT_STATUS: i32 = 101;

/// The process exits before the stack unwinds, so no lock is released and no snapshot is saved.
pub(crate) fn exit_on_panic() {
    let print_panic = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |info| {
        print_panic(info);
        std::process::exit(EXIT_STATUS);
    }));
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// Set when the test runs itself in a process of its own, which the panic may end.
    const IS_CHILD: &str = "PANICS_TEST_IS_CHILD";

    #[test]
    fn a_panic_in_a_background_task_ends_the_process() {
        if std::env::var_os(IS_CHILD).is_some() {
            exit_on_panic();
            let server = async {
                let _ = tokio::spawn(async { panic!("a bug in a task") }).await;
                Ok(())
            };
            // Without the hook, the server outlives its task, and the child exits with 0.
            crate::serving::run(server).unwrap();
            return;
        }
        let child = Command::new(std::env::current_exe().unwrap())
            .args([
                "a_panic_in_a_background_task_ends_the_process",
                "--nocapture",
            ])
            .env(IS_CHILD, "1")
            .output()
            .unwrap();
        assert_eq!(child.status.code(), Some(EXIT_STATUS));
        assert!(String::from_utf8_lossy(&child.stderr).contains("a bug in a task"));
    }
}
