//! The rows of a service: tokens, uploads and the queue.

use stipend_workflow::Digest;

use super::{
    Row, Sql, Tables, Value,
    runs::{run_row, select_runs},
    values, within,
};
use crate::{Hosting, Ownership, QueueRow, Result, RunKey, RunRow, Token, Upload};

fn upload(row: &dyn Row) -> Result<Upload> {
    Ok(Upload { sha256: row.array(0)?, digest: row.digest(1)?, bytes: row.int(2)?, at: row.moment(3)? })
}

macro_rules! select_queue {
    ($rest:literal) => {
        concat!("SELECT run, tenant, name, taken, takeovers, no_cache FROM queue WHERE ", $rest)
    };
}

fn queue_row(row: &dyn Row) -> Result<QueueRow> {
    Ok(QueueRow {
        run: row.int(0)?,
        tenant: row.text(1)?.into(),
        name: row.text(2)?.into(),
        is_taken: row.int::<i64>(3)? != 0,
        takeovers: row.int(4)?,
        no_cache: row.int::<i64>(5)? != 0,
    })
}

impl<S: Sql> Hosting for Tables<'_, S> {
    fn token(&mut self, id: &str) -> Result<Option<(Token, Digest)>> {
        self.one("SELECT state, hash FROM tokens WHERE id = ?1", &values![id], |row| {
            Ok((row.parsed(0)?, row.digest(1)?))
        })
    }

    fn tokens(&mut self, account: &str) -> Result<Vec<Token>> {
        let sql = concat!("SELECT state FROM tokens WHERE ?1 = '' OR ", within!());
        self.all(sql, &values![account], |row| row.parsed(0))
    }

    fn add_token(&mut self, token: &Token, hash: Digest) -> Result<()> {
        let params = values![&token.id, &token.account, &hash, Value::json(token)?];
        self.sql.execute("INSERT INTO tokens VALUES (?1, ?2, ?3, ?4)", &params)
    }

    fn drop_token(&mut self, id: &str) -> Result<()> {
        self.sql.execute("DELETE FROM tokens WHERE id = ?1", &values![id])
    }

    fn upload(&mut self, tenant: &str, sha256: &[u8; 32]) -> Result<Option<Upload>> {
        let sql = "SELECT sha256, digest, bytes, at FROM uploads WHERE tenant = ?1 AND sha256 = ?2";
        self.one(sql, &values![tenant, &sha256[..]], upload)
    }

    fn uploads(&mut self, tenant: &str) -> Result<Vec<Upload>> {
        self.all(
            "SELECT sha256, digest, bytes, at FROM uploads WHERE tenant = ?1 ORDER BY at",
            &values![tenant],
            upload,
        )
    }

    fn add_upload(&mut self, tenant: &str, upload: &Upload) -> Result<()> {
        let params = values![tenant, &upload.sha256[..], &upload.digest, upload.bytes, upload.at];
        self.sql.execute("INSERT INTO uploads VALUES (?1, ?2, ?3, ?4, ?5)", &params)
    }

    fn drop_upload(&mut self, tenant: &str, sha256: &[u8; 32]) -> Result<()> {
        self.sql.execute("DELETE FROM uploads WHERE tenant = ?1 AND sha256 = ?2", &values![tenant, &sha256[..]])
    }

    fn is_used(&mut self, account: &str, digest: Digest) -> Result<bool> {
        let sql = concat!(
            "SELECT run FROM runs CROSS JOIN blob_uses WHERE run = key AND digest = ?2 AND ",
            within!(),
            " LIMIT 1"
        );
        Ok(self.one(sql, &values![account, &digest], |_| Ok(()))?.is_some())
    }

    fn queue_row(&mut self, run: RunKey) -> Result<Option<QueueRow>> {
        self.one(select_queue!("run = ?1"), &values![run], queue_row)
    }

    fn put_queue_row(&mut self, row: &QueueRow) -> Result<()> {
        let sql = "INSERT INTO queue VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (run) DO UPDATE SET \
                   name = excluded.name, taken = excluded.taken, takeovers = excluded.takeovers, no_cache = excluded.no_cache";
        let [is_taken, takeovers, no_cache] = [row.is_taken.into(), row.takeovers, row.no_cache.into()].map(i64::from);
        self.sql.execute(sql, &values![row.run, &row.tenant, &row.name, is_taken, takeovers, no_cache])
    }

    fn drop_queue_row(&mut self, run: RunKey) -> Result<()> {
        self.sql.execute("DELETE FROM queue WHERE run = ?1", &values![run])
    }

    fn queue_length(&mut self, tenant: &str, is_taken: bool) -> Result<u64> {
        let sql = "SELECT count(*) FROM queue WHERE taken = ?1 AND tenant = ?2";
        Ok(self.one(sql, &values![i64::from(is_taken), tenant], |row| row.int(0))?.unwrap_or(0))
    }

    fn first_waiting(&mut self, tenant: &str, name: &str) -> Result<Option<QueueRow>> {
        self.one(
            select_queue!("taken = 0 AND tenant = ?1 AND name = ?2 ORDER BY run LIMIT 1"),
            &values![tenant, name],
            queue_row,
        )
    }

    fn waiting_queues(&mut self, tenant: Option<&str>) -> Result<Vec<(String, String)>> {
        let read = |row: &dyn Row| Ok((row.text(0)?.into_owned(), row.text(1)?.into_owned()));
        let Some(tenant) = tenant else {
            return self.all("SELECT DISTINCT tenant, name FROM queue WHERE taken = 0", &[], read);
        };
        // Name by name, since every run that ends asks, and thousands may wait.
        let next = "SELECT tenant, name FROM queue WHERE taken = 0 AND tenant = ?1 AND name > ?2 ORDER BY name LIMIT 1";
        let mut found: Vec<(String, String)> = Vec::new();
        while let Some(queue) = self.one(next, &values![tenant, found.last().map_or("", |(_, name)| name)], read)? {
            found.push(queue);
        }
        Ok(found)
    }

    fn unpurged(&mut self, after: RunKey, limit: usize) -> Result<Vec<RunRow>> {
        let sql = select_runs!("WHERE key > ?1 AND definition IS NOT NULL ORDER BY key LIMIT ?2");
        self.all(sql, &values![after, limit as u64], run_row)
    }

    fn taken_runs(&mut self) -> Result<Vec<Ownership>> {
        let sql = "SELECT key, /* if alive */ owner, epoch FROM queue CROSS JOIN runs WHERE taken = 1 AND key = run";
        self.all(sql, &[], |row| {
            Ok(Ownership { key: row.int(0)?, owner: row.optional(1, <dyn Row>::int)?, epoch: row.int(2)? })
        })
    }
}
