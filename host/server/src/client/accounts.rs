//! Accounts, tenants and tokens.

use http::Method;
use stipend::{AccountChange, AccountStatus, NewToken, Period, TermsChange, Token, UsageQuery, UsageRow};

use super::{Called, Client};
use crate::wire::{AccountPatch, Format, MadeToken, Statement, TokenRequest, UsageRequest};

#[allow(missing_docs, reason = "each is `stipend::Host`'s method of the same name")]
impl Client {
    pub async fn account(&self, path: &str) -> Called<AccountStatus> {
        self.get(&["account"], path, &()).await.map(with_resumes)
    }

    pub async fn accounts_within(&self, path: &str) -> Called<Vec<AccountStatus>> {
        Ok(self.get::<Vec<_>>(&["accounts"], path, &()).await?.into_iter().map(with_resumes).collect())
    }

    pub async fn set_account(&self, path: &str, change: AccountChange) -> Called<AccountStatus> {
        let period = change.period.map(|period| period.map_or("none", Period::name).to_owned());
        self.patch(path, &AccountPatch { budget: Some(change.budget), period, tenant: None }).await
    }

    pub async fn set_terms(&self, path: &str, change: TermsChange) -> Called<AccountStatus> {
        self.patch(path, &AccountPatch { tenant: Some(change), ..AccountPatch::default() }).await
    }

    async fn patch(&self, path: &str, patch: &AccountPatch) -> Called<AccountStatus> {
        Ok(with_resumes(self.call(self.request(Method::PATCH, &["account"], path, &()), patch).await?.1))
    }

    pub async fn account_usage(
        &self,
        path: &str,
        UsageQuery { since, until, by }: UsageQuery,
    ) -> Called<Vec<UsageRow>> {
        Ok(self
            .get::<Statement>(&["usage"], path, &UsageRequest { by, since, until, format: Format::Json })
            .await?
            .rows)
    }

    pub async fn create_token(&self, NewToken { account, role, name, .. }: NewToken) -> Called<(Token, String)> {
        let request = self.request(Method::POST, &["tokens"], &account, &());
        let (_, MadeToken { token, secret }) = self.call(request, &TokenRequest { name, role }).await?;
        Ok((token, secret))
    }

    pub async fn tokens(&self, account: &str) -> Called<Vec<Token>> {
        self.get(&["tokens"], account, &()).await
    }

    pub async fn revoke_token(&self, id: &str) -> Called<()> {
        self.send(self.request(Method::DELETE, &["tokens", id], "", &())).await.map(drop)
    }
}

/// JSON has them beside the usage.
fn with_resumes(mut account: AccountStatus) -> AccountStatus {
    account.usage.resumes = account.resumes;
    account
}
