from django.db import migrations, models


class Migration(migrations.Migration):
    dependencies = [
        ("phonebook", "0001_initial"),
    ]

    operations = [
        migrations.CreateModel(
            name="FormKey",
            fields=[
                ("id", models.BigAutoField(auto_created=True, primary_key=True, serialize=False, verbose_name="ID")),
                ("digest", models.CharField(max_length=64, unique=True)),
                ("destination", models.TextField()),
                ("created_at", models.BigIntegerField(db_index=True)),
            ],
        ),
        migrations.AddField(
            model_name="server",
            name="url",
            field=models.TextField(null=True),
        ),
    ]
