from tests.machine import real_tables


def test_a_table_with_random_features_equals_the_model_or_is_left_alone(database_url):
    real_tables.SEEN.clear()
    seen = real_tables.play(database_url, sequences=8, seed=1)
    assert seen["import on an ordinary table: done"] > 0
