//! The fields of a query or a form.

#[derive(Clone, Copy)]
pub(super) struct Query<'a>(pub &'a str);

impl Query<'_> {
    /// A field exactly as it was sent. An empty one counts as absent, since browsers send those too.
    pub fn verbatim(self, name: &str) -> Option<String> {
        let mut pairs = url::form_urlencoded::parse(self.0.as_bytes());
        let (_, value) = pairs.find(|(key, _)| key == name)?;
        Some(value.into_owned()).filter(|text| !text.is_empty())
    }

    /// The same, without the spaces around it.
    pub fn text(self, name: &str) -> Option<String> {
        Some(self.verbatim(name)?.trim().to_owned()).filter(|text| !text.is_empty())
    }
}
