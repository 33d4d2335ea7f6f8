Host: www.example.com
