use deputy_testkit::Repo;

use super::service;
use crate::harness::*;

/// A helper, and the same job done again by someone who did not know of it. The two share no name.
const REWRITES: [(&str, &str); 10] = [
    (
        "def slugify(title):\n    \"\"\"Turn a headline into lowercase words joined by hyphens, for a URL.\"\"\"\n    return '-'.join(title.lower().split())\n",
        "def permalink(heading):\n    # dash separated caption, used as web link\n    return heading.casefold().replace(' ', '-')\n",
    ),
    (
        "def retry(operation, attempts, delay):\n    \"\"\"Repeat a failing operation, sleeping longer after each error.\"\"\"\n    while attempts:\n        sleep(delay)\n",
        "def try_again(action, tries, pause):\n    # wait, then rerun upon failure or exception\n    for _ in range(tries):\n        wait(pause)\n",
    ),
    (
        "def format_price(amount, currency):\n    \"\"\"Money with two decimals and its symbol.\"\"\"\n    return f'{currency}{amount:.2f}'\n",
        "def display_cost(cents):\n    # show a payment sum in dollars or euros\n    return '$' + str(cents / 100)\n",
    ),
    (
        "def purge_expired_sessions(database):\n    \"\"\"Delete outdated user logins.\"\"\"\n    database.delete(expired=True)\n",
        "def remove_stale_accounts(db):\n    # erase old, obsolete sign-ins\n    db.erase(obsolete=1)\n",
    ),
    (
        "def send_email(recipient, subject, body):\n    \"\"\"Deliver a message through the SMTP server.\"\"\"\n    smtp.deliver(recipient, subject, body)\n",
        "def mail_customer(address, topic, text):\n    # post a letter to someone's inbox\n    mailer.transmit(address, topic, text)\n",
    ),
    (
        "def resize_image(picture, width, height):\n    \"\"\"Scale a photo down.\"\"\"\n    return picture.scale(width, height)\n",
        "def shrink_photograph(bitmap, pixels):\n    # smaller size, as thumbnail\n    return bitmap.thumbnail(pixels)\n",
    ),
    (
        "def distance_km(origin, destination):\n    \"\"\"How far apart two places on the globe are, by latitude and longitude.\"\"\"\n    return haversine(origin, destination)\n",
        "def miles_between(source, target):\n    # geographic separation of locations, from earth coordinates\n    return arc(source.coordinates, target.coordinates)\n",
    ),
    (
        "def hash_password(password, salt):\n    \"\"\"Encrypt a login secret before it is stored.\"\"\"\n    return bcrypt(password, salt)\n",
        "def protect_credentials(passphrase):\n    # secure cipher digest for authentication\n    return sha(passphrase)\n",
    ),
    (
        "def average(numbers):\n    \"\"\"The arithmetic mean: the sum divided by the count.\"\"\"\n    return sum(numbers) / len(numbers)\n",
        "def typical_value(samples):\n    # total over quantity, a statistic near median\n    return reduce(add, samples) / samples.quantity\n",
    ),
    (
        "def is_weekend(date):\n    \"\"\"Saturday or Sunday.\"\"\"\n    return date.weekday() >= 5\n",
        "def office_closed(day):\n    # days after Friday and before Monday in each week\n    return day.ordinal % 7 > 4\n",
    ),
];

/// Prints the figures that docs/performance.md reports.
#[test]
fn semantic_search_finds_helpers_that_were_written_again_in_other_words() {
    let paths: Vec<String> = (0..REWRITES.len())
        .map(|number| format!("helper_{number}.py"))
        .collect();
    let repo = Repo::with(
        &paths
            .iter()
            .zip(REWRITES)
            .map(|(path, (helper, _))| (path.as_str(), helper))
            .collect::<Vec<_>>(),
    );
    let deputy = Deputy::new("").env("DEPUTY_EMBEDDINGS__MODEL", &service("EMBEDDINGS_MODEL"));
    let [semantic, lexical] = ["semantic", "lexical"].map(|source| {
        let is_first = |(path, (_, rewrite)): &(&String, (&str, &str))| {
            repo.write("new.py", rewrite);
            deputy.on(&repo, &["context", "--sources", source]).json()["chunks"][0]["path"]
                == **path
        };
        paths.iter().zip(REWRITES).filter(is_first).count()
    });
    println!(
        "of {} helpers, semantic search put {semantic} first and lexical search {lexical}",
        REWRITES.len()
    );
    assert!(semantic >= 8 && lexical <= 3);
}
