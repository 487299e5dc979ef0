//! The secrets that a server takes. The ledger has only their hashes.

use std::collections::HashSet;

use jiff::Timestamp;
use stipend_ledger::{LedgerError, Role, Token};
use stipend_workflow::{Digest, Tenant, tenant_of, tenant_path};

use crate::{Error, Host, accounts::known_chain, tenants::as_tenant};

const PREFIX: &str = "stp_";
const ID_DIGITS: usize = 12;
const MAX_NAME_BYTES: usize = 200;
/// For one tenant, and for the operator.
const MAX_TOKENS: usize = 1_000;

/// A token to make.
#[derive(Clone, Debug, Default)]
pub struct NewToken {
    /// Where it acts. Empty for an operator's.
    pub account: String,
    /// What it may do there.
    pub role: Role,
    /// For people.
    pub name: String,
    /// The ID of the token that it is revoked with.
    pub maker: Option<String>,
}

/// Who holds a secret.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Bearer {
    /// Its token.
    pub token: Token,
    /// The tenant that the token's account is, or is under. Empty for an operator.
    pub tenant: String,
}

/// Whether `text` has the form of a token's secret.
pub fn is_token(text: &str) -> bool {
    text.starts_with(PREFIX)
}

fn invalid<T>(cause: impl Into<String>) -> Result<T, Error> {
    Err(Error::Invalid(cause.into()))
}

impl Host {
    /// Makes a token, and returns it with its secret, which cannot be had again. An account that is under no
    /// tenant becomes one, with no grants.
    pub async fn create_token(
        &self,
        NewToken { account, role, name, maker }: NewToken,
    ) -> Result<(Token, String), Error> {
        if (role == Role::Operator) != account.is_empty() {
            return invalid("an operator's token has no account, and every other needs one");
        }
        if name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
            return invalid(format!("a token's name is at most {MAX_NAME_BYTES} bytes, with no control characters"));
        }
        let mut random = Digest([0; 32]);
        getrandom::fill(&mut random.0).map_err(|error| LedgerError::Storage(error.to_string()))?;
        let secret = format!("{PREFIX}{random}");
        let token =
            Token { id: format!("{random:.ID_DIGITS$}"), account, role, name, created: Timestamp::now(), maker };
        let (scope, hash) = (token.account.clone(), Digest::of(&secret));
        self.write(&scope, move |_, tx| {
            let chain = known_chain(tx, &token.account)?;
            let tenant = tenant_of(&chain).map_or(&*token.account, |(path, _)| path);
            let siblings = tx.tokens(tenant)?.into_iter().filter(|other| other.account.is_empty() == tenant.is_empty());
            if siblings.count() >= MAX_TOKENS {
                return invalid(format!("there are {MAX_TOKENS} tokens already: revoke some"));
            }
            if token.maker.as_ref().map(|maker| tx.token(maker)).transpose()?.is_some_and(|maker| maker.is_none()) {
                return invalid("the token that asks has been revoked");
            }
            if !chain.is_empty() && tenant_of(&chain).is_none() {
                let account = as_tenant(tx, &token.account)?;
                tx.put_account(stipend_workflow::Account { tenant: Some(Tenant::default()), ..account })?;
            }
            tx.add_token(&token, hash)?;
            Ok((token, secret))
        })
        .await
    }

    /// The tokens of `account` and those under it, oldest first. The empty account is all of them.
    pub async fn tokens(&self, account: &str) -> Result<Vec<Token>, Error> {
        let account = account.to_owned();
        let mut tokens = self.read(move |tx| Ok(known_chain(tx, &account).map(|_| tx.tokens(&account))??)).await?;
        tokens.sort_by_key(|token| token.created);
        Ok(tokens)
    }

    /// Revokes the token `id`, if `may_revoke` it, with every token that came from it.
    pub async fn revoke_token(&self, id: &str, may_revoke: impl FnOnce(&Token) -> bool) -> Result<(), Error> {
        let wanted = id.to_owned();
        let found = self.read(move |tx| Ok(tx.token(&wanted)?)).await?.map(|(token, _)| token).filter(may_revoke);
        let Token { id, account, .. } = found.ok_or_else(|| Error::UnknownToken(id.to_owned()))?;
        self.write(&account.clone(), move |_, tx| {
            let (mut others, mut revoked) = (tx.tokens(&account)?, HashSet::from([id]));
            while let Some(position) =
                others.iter().position(|other| other.maker.as_ref().is_some_and(|maker| revoked.contains(maker)))
            {
                revoked.insert(others.swap_remove(position).id);
            }
            Ok(revoked.iter().try_for_each(|id| tx.drop_token(id))?)
        })
        .await
    }

    /// Who holds `secret`, if anyone does.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<Bearer>, Error> {
        let Some(id) = secret.strip_prefix(PREFIX).and_then(|digits| digits.get(..ID_DIGITS)) else { return Ok(None) };
        let (id, hash) = (id.to_owned(), Digest::of(secret));
        self.read(move |tx| {
            // Hashes are compared, so the time that it takes says nothing of the secret.
            let Some((token, _)) = tx.token(&id)?.filter(|(_, known)| *known == hash) else { return Ok(None) };
            let chain = tx.account_chain(&token.account, Timestamp::now())?;
            Ok(Some(Bearer { tenant: tenant_path(&chain).to_owned(), token }))
        })
        .await
    }
}
