//! What `sakia check` says of a user's column rules. A misspelled path would hide nothing.

use tokio::time::Instant;

use super::error::CliError;
use super::topic_sample::TopicSample;
use crate::config::{Cluster, ColumnPath, ColumnRule};
use crate::format::{self, FileFormat, RenderOptions, TableKind};
use crate::kafka::{self, Topic};
use crate::registry::{Registry, TopicRegistry};

/// What is fine about the rule, or else its faults. `topics` are those that its user sees.
pub(super) async fn check(
    rule: &ColumnRule,
    (cluster, kafka, registry): (&Cluster, &kafka::Client, Option<&Registry>),
    topics: &[Topic],
) -> Result<String, Vec<String>> {
    let pattern = rule.topics.as_str();
    let topics = Vec::from_iter(topics.iter().filter(|it| rule.topics.matches(&it.name)));
    if topics.is_empty() {
        return Err(vec![format!(
            "the columns of {pattern:?} apply to no topic that this user reads; check the pattern, and its letter case"
        )]);
    }
    let lists = [
        ("hidden", &rule.hidden[..]),
        ("shown", rule.shown.as_deref().unwrap_or_default()),
    ];
    let paths = lists.into_iter().flat_map(|(setting, list)| {
        list.iter().filter_map(move |path| match path {
            ColumnPath::Field(names) => Some((setting, &names[..])),
            ColumnPath::Key | ColumnPath::Headers => None,
        })
    });
    let (mut unmatched, mut faults) = (Vec::from_iter(paths), Vec::new());
    for topic in topics {
        if !unmatched.is_empty()
            && let Err(error) = strike_out(&mut unmatched, (cluster, kafka, registry), topic).await
        {
            faults.push(format!(
                "cannot find the columns of {}: {error}",
                topic.name
            ));
        }
    }
    faults.extend(unmatched.into_iter().map(|(setting, names)| {
        format!(
            "`{setting}` of {pattern:?} has {:?}, which matches no column; spell it as the schema or the JSON does",
            names.join(".")
        )
    }));
    match faults.is_empty() {
        true => Ok(format!(
            "each path of the columns of {pattern:?} matches one"
        )),
        false => Err(faults),
    }
}

/// Removes the `paths` that match a column of the topic.
async fn strike_out(
    paths: &mut Vec<(&str, &[String])>,
    (cluster, kafka, registry): (&Cluster, &kafka::Client, Option<&Registry>),
    topic: &Topic,
) -> Result<(), CliError> {
    let settings = cluster.topic(&topic.name);
    let registry = registry.map(|it| {
        TopicRegistry::new(it, &topic.name, &settings).with_history_since(Some(Instant::now()))
    });
    let options = RenderOptions::new(FileFormat::Avro, false, cluster.dialect(), &settings)
        .for_table(TableKind::Records);
    let (usage, schemas) = TopicSample::take(kafka, topic)
        .await?
        .usage(&options, registry.as_ref())
        .await?;
    let has_column = format::has_column(&options, &usage, &schemas)?;
    paths.retain(|(_, names)| !has_column(names));
    Ok(())
}
