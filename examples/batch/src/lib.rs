//! Routes one support ticket to a team.

use stipend_guest::{Failure, Result, model::Model, task};

const TEAMS: [&str; 3] = ["billing", "engineering", "support"];

#[derive(serde::Deserialize)]
struct Ticket {
    id: String,
    text: String,
}

#[derive(serde::Serialize)]
struct Row {
    id: String,
    team: String,
    text: String,
}

#[task]
fn route(Ticket { id, text }: Ticket) -> Result<Row> {
    let orders = format!("Name the team for this ticket, in one word: {}.", TEAMS.join(", "));
    let team = Model::openai("mock-1").system(orders).max_tokens(16).ask(&text)?.text.trim().to_lowercase();
    if !TEAMS.contains(&team.as_str()) {
        return Err(Failure::new(format!("the model named no team: {team}")).with_code("no-team"));
    }
    Ok(Row { id, team, text })
}
