//! `POST /v1/clients`: imports a CSV file.

use axum::body::Body;
use axum::extract::Query;
use axum::response::Response;

use super::body::{BodyReader, json_response};
use super::state::{ControlState, run_blocking};
use crate::import::{ImportOptions, Upload};
use crate::problem::Problem;
use crate::roles::Caller;

const MAX_IMPORT_BYTES: usize = 256 << 20;

pub(super) async fn post(
    control: ControlState,
    caller: Caller,
    Query(options): Query<ImportOptions>,
    body: Body,
) -> Result<Response, Problem> {
    let mut body = BodyReader::new(body, MAX_IMPORT_BYTES)?;
    let permit = control.imports.admit().await?;
    let mut upload = run_blocking(&control, |control| Upload::new_in(control.folder())).await?;
    while let Some(chunk) = body.next_chunk().await? {
        upload = run_blocking(&control, move |_| {
            upload.append(&chunk)?;
            Ok(upload)
        })
        .await?;
    }
    let summary = run_blocking(&control, move |control| {
        // The permit stays with the file, since this work goes on if the caller disconnects.
        let _permit = permit;
        control.import_clients(&caller, upload, &options)
    })
    .await?;
    Ok(json_response(summary))
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;
    use std::task::Poll;

    use axum::extract::State;
    use bytes::Bytes;
    use futures_util::{FutureExt, stream};
    use tokio::sync::oneshot;
    use tollgate_net::Secrets;

    use super::*;
    use crate::service::Control;
    use crate::tokens::Tokens;

    #[test]
    fn an_import_keeps_its_permit_when_its_caller_disconnects() {
        let folder = tempfile::tempdir().unwrap();
        let tokens = Tokens::new(Secrets::fixed("admin"), None);
        let control = Control::open(&folder.path().join("tollgate.db"), tokens, None).unwrap();
        let runtime = tokio::runtime::Builder::new_current_thread()
            .enable_time()
            .build()
            .unwrap();
        let _other_permit = runtime.block_on(control.imports.admit()).unwrap();
        let writing = control.imports.lock_writing();

        // The sender is dropped when the body is read to its end.
        let (sender, body_ended) = oneshot::channel::<()>();
        let mut sender = Some(sender);
        let mut chunk = Some(Ok::<_, Infallible>(Bytes::from("k,default")));
        let body = Body::from_stream(stream::poll_fn(move |_| {
            sender.take_if(|_| chunk.is_none());
            Poll::Ready(chunk.take())
        }));
        let handler = post(
            State(control.clone()),
            Caller::admin_token(),
            Query(ImportOptions::default()),
            body,
        );
        runtime.block_on(async {
            // The server drops a handler's future when the caller disconnects.
            tokio::select! {
                _ = handler => panic!("the import did not wait for its turn"),
                _ = body_ended => {}
            }
            assert!(control.imports.admit().now_or_never().is_none());
        });
        drop(writing);
        assert!(runtime.block_on(control.imports.admit()).is_ok());
    }
}
