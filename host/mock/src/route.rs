//! Which API a path belongs to.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Api {
    Chat,
    Responses,
    Embeddings,
    Anthropic,
    Gemini,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    /// The body says whether to stream.
    Generate,
    Stream,
    Count,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Route<'a> {
    pub(crate) api: Api,
    pub(crate) action: Action,
    /// Gemini and Azure name the model in the path.
    pub(crate) model: Option<&'a str>,
}

const ENDINGS: [(&str, Api, Action); 9] = [
    ("/chat/completions", Api::Chat, Action::Generate),
    ("/responses", Api::Responses, Action::Generate),
    ("/responses/input_tokens", Api::Responses, Action::Count),
    ("/embeddings", Api::Embeddings, Action::Generate),
    ("/messages", Api::Anthropic, Action::Generate),
    ("/messages/count_tokens", Api::Anthropic, Action::Count),
    (":generateContent", Api::Gemini, Action::Generate),
    (":streamGenerateContent", Api::Gemini, Action::Stream),
    (":countTokens", Api::Gemini, Action::Count),
];

impl<'a> Route<'a> {
    /// Goes by the end of the path alone, so that any base URL works.
    pub(crate) fn of(path: &'a str) -> Option<Self> {
        ENDINGS.into_iter().find_map(|(ending, api, action)| {
            let start = path.strip_suffix(ending)?;
            let model = start.split_once("/models/").or_else(|| start.split_once("/deployments/"));
            Some(Self { api, action, model: model.map(|(_, model)| model) })
        })
    }
}
