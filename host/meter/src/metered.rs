use std::sync::Arc;
use crate::{Purse, ReplyBody, SendError, client::Clients, prices::PriceBook, provider::Provider};
pub(crate) async fn send(_: &Clients, _: &PriceBook, _: &[&Arc<Provider>], _: Arc<dyn Purse>, _: &url::Url, _: http::Request<bytes::Bytes>) -> Result<http::Response<ReplyBody>, SendError> {
    Err(SendError::Denied("requests to providers are not metered yet".to_owned()))
}
