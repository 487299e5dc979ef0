//! Requests over `wasi:http`.

use std::io::{self, Read, Write};

use wasip2::{
    http::{
        outgoing_handler,
        types::{
            ErrorCode, Fields, FutureIncomingResponse, IncomingBody, Method, OutgoingBody, OutgoingRequest, Scheme,
            http_error_code,
        },
    },
    io::streams::{InputStream, StreamError},
};

use crate::http::{Error, Request, Response, Target};

/// A request that is on its way.
#[derive(Debug)]
pub(crate) struct Exchange {
    origin: String,
    response: FutureIncomingResponse,
}

impl Exchange {
    pub(crate) fn start(request: Request, target: Target) -> Result<Self, Error> {
        let invalid = |part: &str| Error::Invalid(format!("{part} of a request to {} is not valid", target.origin()));
        let headers = Fields::new();
        for (name, value) in &request.headers {
            headers.append(name, value.as_bytes()).map_err(|_| invalid(&format!("the header `{name}`")))?;
        }
        if !request.body.is_empty() && !headers.has("content-length") {
            let length = request.body.len().to_string();
            headers.append("content-length", length.as_bytes()).map_err(|_| invalid("the length"))?;
        }

        let outgoing = OutgoingRequest::new(headers);
        outgoing.set_method(&Method::Other(request.method)).map_err(|()| invalid("the method"))?;
        let scheme = if target.secure { Scheme::Https } else { Scheme::Http };
        outgoing.set_scheme(Some(&scheme)).map_err(|()| invalid("the scheme"))?;
        outgoing.set_authority(Some(&target.authority)).map_err(|()| invalid("the host"))?;
        outgoing.set_path_with_query(Some(&target.path)).map_err(|()| invalid("the path"))?;
        let body = outgoing.body().map_err(|()| invalid("the body"))?;

        let origin = target.origin();
        let response = outgoing_handler::handle(outgoing, None).map_err(|code| failed(&origin, code))?;
        // If the body is not taken, the response says why, and better than the write would.
        let _ = write_body(body, &request.body);
        Ok(Self { origin, response })
    }

    pub(crate) fn wait(self) -> Result<Response, Error> {
        self.response.subscribe().block();
        let lost = || Error::Connection(format!("the host has no response from {}", self.origin));
        let response = self.response.get().and_then(Result::ok).ok_or_else(lost)?;
        let response = response.map_err(|code| failed(&self.origin, code))?;
        let text = |(name, value): (String, Vec<u8>)| (name, String::from_utf8_lossy(&value).into_owned());
        let headers = response.headers().entries().into_iter().map(text).collect();
        let body = response.consume().map_err(|()| lost())?;
        let stream = body.stream().map_err(|()| lost())?;
        Ok(Response::new(response.status(), headers, Body { stream, _parent: body }))
    }
}

fn write_body(body: OutgoingBody, bytes: &[u8]) -> Option<()> {
    if !bytes.is_empty() {
        let mut stream = body.write().ok()?;
        stream.write_all(bytes).ok()?;
        stream.blocking_flush().ok()?;
    }
    OutgoingBody::finish(body, None).ok()
}

fn failed(origin: &str, code: ErrorCode) -> Error {
    match code {
        ErrorCode::HttpRequestDenied | ErrorCode::DestinationIpProhibited => Error::Denied(origin.to_owned()),
        code => Error::Connection(format!("the request to {origin} failed: {}", describe(code))),
    }
}

fn describe(code: ErrorCode) -> String {
    match code {
        ErrorCode::InternalError(Some(message)) => message,
        code => code.to_string().replace("ErrorCode::", ""),
    }
}

/// Fields drop in order, and a stream has to go before the body that it came from.
struct Body {
    stream: InputStream,
    _parent: IncomingBody,
}

impl Read for Body {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match self.stream.blocking_read(buffer.len() as u64) {
                // To `Read`, nothing would mean the end.
                Ok(bytes) if bytes.is_empty() && !buffer.is_empty() => {}
                Ok(bytes) => return bytes.as_slice().read(buffer),
                Err(StreamError::Closed) => return Ok(0),
                Err(StreamError::LastOperationFailed(error)) => {
                    return Err(io::Error::other(http_error_code(&error).map_or_else(|| error.to_string(), describe)));
                }
            }
        }
    }
}
