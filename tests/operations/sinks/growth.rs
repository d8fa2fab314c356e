//! Tables that have outgrown what the database knows about them.

use super::database::Database;
use super::{is_caught_up, sink};
use crate::support::{Shop, sale, wait_until};

const EARLIER_ORDERS: u64 = 20_000;
const PAYMENTS: u64 = 300;

pub fn a_batch_reads_only_its_own_rows_of_a_table_that_was_analysed_while_small(
    database: Database,
) {
    let mut session = database.session();
    let shop = Shop::new(&(sale(1000, "") + &sink(&database.url())));
    let server = shop.serve();
    let settle = || wait_until("the sink catches up", || is_caught_up(&server));
    // Enough batches for a prepared statement to settle on one plan.
    for user in 0..8 {
        let user = format!("early {user}");
        let order = server.buy(&user).id();
        settle();
        server.cancel(&user, &order).expect(200);
        settle();
    }
    // The shop's own index, on a column that is empty for now.
    session.run("CREATE INDEX by_count ON doorbuster_orders (counted_as)");
    session.run(database.pick(
        "ALTER TABLE doorbuster_orders SET (autovacuum_enabled = off); ANALYZE",
        "ALTER TABLE doorbuster_orders STATS_AUTO_RECALC = 0;
         ANALYZE TABLE doorbuster_orders PERSISTENT FOR ALL; SET GLOBAL userstat = 1",
    ));
    let numbers =
        [format!("generate_series(1, {EARLIER_ORDERS}) seq"), format!("seq_1_to_{EARLIER_ORDERS}")];
    session.run(&format!(
        "INSERT INTO doorbuster_orders
             (id, sale, sku, user_id, quantity, state, created_at, updated_at, counted_as)
         SELECT concat('old', seq), 'old', 'a', 'u', 1, 'paid', now(), now(), 'paid' FROM {}",
        database.pick(&numbers[0], &numbers[1])
    ));
    let orders = Vec::from_iter((0..PAYMENTS).map(|user| server.buy(&user.to_string()).id()));
    settle();
    // Behind the lock, the payments gather into one batch.
    session.run("BEGIN");
    session.run("SELECT seq FROM doorbuster_cursor FOR UPDATE");
    orders.iter().for_each(|order| drop(server.pay(order, order).expect(200)));
    session.run("COMMIT");
    settle();
    assert!(server.terminate().success());

    // PostgreSQL publishes a session's counters late, but all of a table's at once.
    let counters = database.pick(
        "SELECT n_tup_upd, seq_tup_read + idx_tup_fetch FROM pg_stat_user_tables
         WHERE relname = 'doorbuster_orders'",
        "SELECT rows_changed, rows_read FROM information_schema.table_statistics
         WHERE table_name = 'doorbuster_orders'",
    );
    let mut count = |column: usize| -> u64 {
        session.run(counters)[0][column].as_ref().unwrap().parse().unwrap()
    };
    wait_until("the payments are counted", || count(0) >= 8 + PAYMENTS);
    let rows_read = count(1);
    assert!((PAYMENTS..PAYMENTS * 10).contains(&rows_read), "{rows_read} rows were read");
    assert_eq!(database.stock(), [format!("drop a 1000 {} 0 {PAYMENTS}", 1000 - PAYMENTS)]);
}
