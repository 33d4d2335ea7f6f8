Host: staging.example.com
